/* What the product must allow for in the system and in the libraries that it uses. */
#include <fcntl.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/daemon.h"
#include "daemon/net/tls.h"
#include "proto/base/util.h"
#include "proto/wire/socket.h"
#include "tests/support/unit.h"

enum { HOUR_MS = 3600 * 1000, NO_NAMESPACE = 77 };

/* A time namespace gives a child the clocks of a machine that has been suspended for an hour. */
static _Noreturn void exit_with_hours_seen_after_suspend(void)
{
    static const char offset[] = "boottime 3600 0";
    int status;
    uint64_t before_ms = hf_now_ms();
    if (unshare(CLONE_NEWUSER | CLONE_NEWTIME) ||
        write(open("/proc/self/timens_offsets", O_WRONLY), offset, sizeof offset - 1) < 0)
        _exit(NO_NAMESPACE);
    if (!fork())
        _exit((int)((hf_now_ms() - before_ms) / HOUR_MS));
    _exit(wait(&status) < 0 ? 0 : WEXITSTATUS(status));
}

START_TEST(a_lease_runs_out_while_the_machine_is_suspended)
{
    int status;
    if (!fork())
        exit_with_hours_seen_after_suspend();
    ck_assert_int_gt(wait(&status), 0);
    if (WEXITSTATUS(status) != NO_NAMESPACE)
        ck_assert_int_eq(WEXITSTATUS(status), 1);
}
END_TEST

static bool memory_is_out;

static void *allocate(size_t size, HF_UNUSED const char *file, HF_UNUSED int line)
{
    return memory_is_out ? NULL : malloc(size);
}

/* OpenSSL would blame the error on the next link that has to wait. */
START_TEST(a_link_that_cannot_be_made_leaves_no_error_behind)
{
    ck_assert(CRYPTO_set_mem_functions(allocate, NULL, NULL));
    ck_assert(hf_tls_start((uint8_t[HF_KEY_BYTES]){0}));
    ERR_clear_error();
    memory_is_out = true;
    SSL *ssl = hf_tls_open(STDIN_FILENO, false);
    memory_is_out = false;
    ck_assert_ptr_null(ssl);
    ck_assert_uint_eq(ERR_peek_error(), 0);
}
END_TEST

static void hang(uv_work_t *work)
{
    uv_sem_post(work->data);
    for (;;)
        pause();
}

START_TEST(the_daemon_exits_while_one_of_its_threads_hangs)
{
    static uv_sem_t begun;
    static uv_work_t work = {.data = &begun};
    uv_sem_init(&begun, 0);
    uv_queue_work(uv_default_loop(), &work, hang, NULL);
    uv_sem_wait(&begun);
    hf_daemon_exit(3);
}
END_TEST

static char *congestion_control_of(int fd)
{
    char name[32] = "";
    ck_assert(!getsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, name, &(socklen_t){sizeof name - 1}));
    close(fd);
    return hf_format("%s", name);
}

START_TEST(only_bbr_is_replaced_and_only_when_asked)
{
    char *usual = congestion_control_of(socket(AF_INET, SOCK_STREAM, 0));
    char *before = congestion_control_of(hf_tcp_listen("127.0.0.1", &(uint16_t){0}));
    hf_tcp_avoid_bbr();
    char *after = congestion_control_of(hf_tcp_listen("127.0.0.1", &(uint16_t){0}));
    ck_assert_str_eq(before, usual);
    if (strncmp(usual, "bbr", 3))
        ck_assert_str_eq(after, usual);
    else
        ck_assert(!strcmp(after, "cubic") || !strcmp(after, "reno"));
    free(usual);
    free(before);
    free(after);
}
END_TEST

static volatile sig_atomic_t alarms;

static void count_alarm(HF_UNUSED int number)
{
    alarms++;
}

START_TEST(a_signal_does_not_end_the_wait_for_a_descriptor)
{
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    signal(SIGALRM, count_alarm);
    ck_assert(!setitimer(ITIMER_REAL, &(struct itimerval){{.tv_usec = 1000}, {.tv_usec = 1000}}, NULL));
    while (alarms < 20)
        ck_assert(!hf_fd_is_ready(timer, POLLIN, alarms % 3));
    ck_assert(!timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000000}, NULL));
    ck_assert(hf_fd_is_ready(timer, POLLIN, 30000));
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("assumptions");
    tcase_add_test(cases, a_lease_runs_out_while_the_machine_is_suspended);
    tcase_add_test(cases, a_link_that_cannot_be_made_leaves_no_error_behind);
    tcase_add_exit_test(cases, the_daemon_exits_while_one_of_its_threads_hangs, 3);
    tcase_add_test(cases, only_bbr_is_replaced_and_only_when_asked);
    tcase_add_test(cases, a_signal_does_not_end_the_wait_for_a_descriptor);
    return run_cases("surroundings", cases);
}
