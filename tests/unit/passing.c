/* Passing descriptors while the kernel refuses, because the user has too many in flight. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "proto/loop/stream.h"
#include "tests/support/unit.h"
#include "types.pb-c.h"

enum { FILE_LIMIT = 512 };

static int jam[2], ends[2], passed;

/* Returns false if the kernel never refuses, as for root where there are no user namespaces. */
static bool fill_the_allowance(void)
{
    if (!geteuid())
        (void)!unshare(CLONE_NEWUSER);
    struct rlimit limit;
    ck_assert(!getrlimit(RLIMIT_NOFILE, &limit));
    ck_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}));
    ck_assert(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, jam) && !socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    ck_assert((passed = open("/dev/null", O_RDONLY)) >= 0);
    const int many[] = {passed, passed, passed, passed, passed, passed, passed, passed};
    /* The user's other processes count too, and come and go. So these alone must be over the limit. */
    for (size_t sent = 0; sent <= FILE_LIMIT; sent += HF_COUNT_OF(many))
        ck_assert_int_eq(hf_unix_send(jam[0], "", 1, many, HF_COUNT_OF(many)), 1);
    ck_assert(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){FILE_LIMIT, FILE_LIMIT}));
    return hf_unix_send(jam[0], "", 1, many, 1) < 0 && errno == ETOOMANYREFS;
}

static void expect_message(void)
{
    struct hf_buffer buffer = {0};
    struct hf_passed_fds fds = {0};
    Hf__Host *host = hf_unix_receive_message(ends[1], &hf__host__descriptor, &buffer, &fds);
    ck_assert(host && host->slots == 7 && fds.count == 1);
    hf_message_free(host);
    hf_buffer_clear(&buffer);
}

START_TEST(a_stream_keeps_the_message_until_the_kernel_takes_it)
{
    static const struct hf_stream_handler handler = {&hf__host__descriptor, NULL, NULL};
    bool refuses = fill_the_allowance();
    struct hf_stream *stream = hf_stream_open(uv_default_loop(), ends[0], ends[0], &handler, NULL);
    hf_stream_send_fds(stream, HF_MESSAGE(Host, host, .slots = 7), &passed, 1);
    ck_assert(!refuses || hf_stream_unsent(stream));
    close(jam[1]);
    /* A turn that may block would do so for ever, if it began with the retry. */
    while (hf_stream_unsent(stream))
        uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    expect_message();
    hf_stream_close(stream);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
END_TEST

static void *clear_the_jam_once_the_sender_rests(void *sender)
{
    long before = ((struct rusage *)sender)->ru_nvcsw;
    struct rusage now;
    while (!getrusage(RUSAGE_SELF, &now) && now.ru_nvcsw < before + 5)
        sched_yield();
    close(jam[1]);
    return NULL;
}

START_TEST(a_blocking_send_waits_until_the_kernel_takes_it)
{
    if (fill_the_allowance()) {
        struct rusage usage;
        pthread_t thread;
        getrusage(RUSAGE_SELF, &usage);
        ck_assert(!pthread_create(&thread, NULL, clear_the_jam_once_the_sender_rests, &usage));
        ck_assert(hf_unix_send_message(ends[0], HF_MESSAGE(Host, host, .slots = 7), &passed, 1));
        pthread_join(thread, NULL);
    } else {
        ck_assert(hf_unix_send_message(ends[0], HF_MESSAGE(Host, host, .slots = 7), &passed, 1));
    }
    expect_message();
}
END_TEST

int main(void)
{
    TCase *cases = tcase_create("passing");
    tcase_add_test(cases, a_stream_keeps_the_message_until_the_kernel_takes_it);
    tcase_add_test(cases, a_blocking_send_waits_until_the_kernel_takes_it);
    return run_cases("passing", cases);
}
