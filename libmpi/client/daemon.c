#include "libmpi/client/daemon.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "control.pb-c.h"
#include "libmpi/client/bootstrap.h"
#include "libmpi/client/death_futex.h"
#include "libmpi/client/lease_timer.h"
#include "libmpi/client/proc_map.h"
#include "libmpi/client/singleton.h"
#include "libmpi/progress/progress.h"
#include "proto/base/crash_point.h"
#include "proto/base/descriptors.h"
#include "proto/wire/version.h"

enum { NOTICE_KINDS = 64 };

static int connection = -1;
static bool is_singleton;
static pid_t adopted_pid; /* this process's, if another launcher started it */
static struct hf_buffer from_socket, from_control_block;
static void (*handlers[NOTICE_KINDS])(const Hf__Notice *notice);

/* So that a rank's last lines before a crash are not lost in its buffer. */
HF_AT_LOAD static void buffer_output_by_line(void)
{
    if (getenv(HF_RANK_VARIABLE) || hf_bootstrap_applies())
        setvbuf(stdout, NULL, _IOLBF, 0);
}

__attribute__((destructor)) static void end_bootstrap(void)
{
    if (adopted_pid != getpid() || !hf_state.mailbox || !hf_state.mailbox->may_exit)
        return;
    /* Otherwise the progress thread would take the daemon's exit at the end of the job for a crash. */
    close(connection);
    hf_bootstrap_end();
}

static _Noreturn void die_with_daemon(void)
{
    raise(SIGKILL);
    _exit(1);
}

/* Every call that communicates checks for notices first. Giving the child a mailbox that always seems to have one
 * catches its MPI calls at no cost to the fast path. */
static void leave_mailbox_in_child(void)
{
    static struct hf_mailbox own_mailbox;
    own_mailbox.notices_written = hf_state.notices_seen + 1;
    hf_state.mailbox = &own_mailbox;
    hf_state.is_forked_child = true;
}

static void stop_forked_child(void)
{
    if (HF_LIKELY(!hf_state.is_forked_child))
        return;
    dprintf(STDERR_FILENO, "holdfast: a forked child of rank %d called %s, but only the rank itself can communicate\n",
            hf_world_rank(), hf_state.call);
    _exit(1);
}

void hf_daemon_send_fd(const Hf__RankRequest *request, int fd)
{
    stop_forked_child();
    if (hf_unix_send_message(connection, request, &fd, fd >= 0))
        return;
    if (fd < 0 || errno != ETOOMANYREFS)
        die_with_daemon();
    /* Too many descriptors are in flight. A checkpoint can go on without: the reply will report the error. */
    if (request->body_case == HF__RANK_REQUEST__BODY_CHECKPOINT)
        hf_daemon_send(request);
    else
        hf_daemon_abort(MPI_ERR_OTHER, "this user has too many descriptors in flight; raise ulimit -n");
}

void hf_daemon_send(const Hf__RankRequest *request)
{
    hf_daemon_send_fd(request, -1);
}

static Hf__Notice *receive(struct hf_passed_fds *passed)
{
    if (!passed)
        return hf_unix_receive_message(connection, &hf__notice__descriptor, &from_socket, NULL);
    hf_fd_limit_lift();
    Hf__Notice *notice = hf_unix_receive_message(connection, &hf__notice__descriptor, &from_socket, passed);
    for (size_t i = 0; i < passed->count; i++)
        passed->fds[i] = hf_fd_set_aside(passed->fds[i]);
    hf_fd_limit_restore();
    return notice;
}

Hf__Notice *hf_daemon_receive(struct hf_passed_fds *passed)
{
    Hf__Notice *notice = receive(passed);
    if (!notice)
        die_with_daemon();
    return notice;
}

void hf_daemon_subscribe(Hf__Notice__BodyCase kind, void (*handler)(const Hf__Notice *notice))
{
    assert((int)kind < NOTICE_KINDS);
    handlers[kind] = handler;
}

static void copy_notices(uint32_t written)
{
    struct hf_mailbox *mailbox = hf_state.mailbox;
    while (hf_state.notices_seen != written) {
        uint32_t at = hf_state.notices_seen % HF_NOTICE_RING_BYTES;
        uint32_t size = HF_MIN(written - hf_state.notices_seen, HF_NOTICE_RING_BYTES - at);
        hf_buffer_append(&from_control_block, mailbox->notices + at, size);
        hf_state.notices_seen += size;
    }
    atomic_store(&mailbox->notices_read, written);
    if (atomic_exchange(&mailbox->notices_held_back, 0))
        hf_daemon_send(HF_RANK_REQUEST(ROOM, .room = HF_EMPTY));
}

bool hf_daemon_read_notices(void)
{
    uint32_t written = atomic_load_explicit(&hf_state.mailbox->notices_written, memory_order_acquire);
    if (HF_LIKELY(written == hf_state.notices_seen))
        return false;
    stop_forked_child();
    copy_notices(written);
    bool malformed;
    Hf__Notice *notice;
    while ((notice = hf_message_take(&from_control_block, &hf__notice__descriptor, &malformed))) {
        if ((int)notice->body_case < NOTICE_KINDS && handlers[notice->body_case])
            handlers[notice->body_case](notice);
        hf_message_free(notice);
    }
    hf_news = hf_alarm = true;
    return true;
}

static int take_mailbox(Hf__Notice *notice, struct hf_passed_fds *passed)
{
    if (!notice)
        return hf_fail(MPI_ERR_OTHER, "the daemon closed the connection");
    if (notice->body_case != HF__NOTICE__BODY_WELCOME)
        return hf_fail(MPI_ERR_OTHER, "the daemon refused: %s", notice->refusal);
    if (passed->count < HF_CONTROL_BLOCK_FD_COUNT)
        return hf_fail(MPI_ERR_OTHER, "too many open files");
    void *control_block =
        mmap(NULL, sizeof *hf_state.control_block, PROT_READ | PROT_WRITE, MAP_SHARED, passed->fds[0], 0);
    close(passed->fds[0]);
    if (control_block == MAP_FAILED)
        return hf_fail(MPI_ERR_NO_MEM, "cannot map the control block: %m");
    /* A core dump would otherwise fill in every page that was never touched. */
    madvise(control_block, sizeof *hf_state.control_block, MADV_DONTDUMP);
    hf_state.control_block = control_block;
    hf_state.ring_file = passed->fds[1];
    memcpy(hf_state.doorbells, passed->fds + 2, sizeof hf_state.doorbells);
    hf_state.inquiries = passed->count > HF_CONTROL_BLOCK_FD_COUNT ? passed->fds[HF_CONTROL_BLOCK_FD_COUNT] : -1;
    hf_state.welcome = notice->welcome;
    hf_state.job_number = notice->welcome->job_number;
    const Hf__ProcRange *proc_range = hf_proc_range_of(hf_state.proc);
    hf_state.node = proc_range->node;
    hf_state.mailbox_index = proc_range->first_mailbox + hf_state.proc - proc_range->first_proc;
    hf_state.mailbox = &hf_state.control_block->mailboxes[hf_state.mailbox_index];
    hf_lease_timer_arm(passed->fds[HF_LEASE_TIMER_FD], passed->fds[HF_LEASE_STOPS_FD]);
    hf_progress_add(&(struct hf_poller){.poll = hf_daemon_read_notices});
    pthread_atfork(NULL, NULL, leave_mailbox_in_child);
    return MPI_SUCCESS;
}

const char *hf_identity_parse(const char *identity, uint64_t *job, uint32_t *proc)
{
    int socket_at = 0;
    return sscanf(identity, "%" SCNx64 ":%" SCNu32 ":%n", job, proc, &socket_at) == 2 && socket_at
               ? identity + socket_at
               : NULL;
}

int hf_daemon_join(void)
{
    /* Holds the welcome for the life of the process. Volatile, so that a leak checker finds it here. */
    static Hf__Notice *volatile notice;
    char own_identity[HF_IDENTITY_BYTES];
    const char *identity = getenv(HF_RANK_VARIABLE);
    adopted_pid = hf_bootstrap_applies() ? getpid() : 0;
    is_singleton = !identity && !adopted_pid;
    if (!identity) {
        HF_TRY(adopted_pid ? hf_bootstrap_start(own_identity) : hf_singleton_start(own_identity));
        identity = own_identity;
    }
    const char *socket_path = hf_identity_parse(identity, &hf_state.job, &hf_state.proc);
    if (!socket_path)
        return hf_fail(MPI_ERR_OTHER, "%s is malformed", HF_RANK_VARIABLE);
    connection = HF_OWN_FD(hf_unix_connect(socket_path));
    Hf__RankHello *hello = HF_MESSAGE(RankHello, rank_hello, .job = hf_state.job, .proc = hf_state.proc,
                                      .control_block_version = HF_CONTROL_BLOCK_VERSION, .answers_inquiries = true);
    if (connection < 0 || !hf_unix_send_message(connection, HF_REQUEST(RANK_HELLO, .rank_hello = hello), NULL, 0))
        return hf_fail(MPI_ERR_OTHER, "cannot reach the daemon at %s: %m", socket_path);
    HF_CRASH_POINT("init.hello_sent");
    struct hf_passed_fds passed = {0};
    notice = receive(&passed);
    return take_mailbox(notice, &passed);
}

int hf_daemon_start(uint16_t port)
{
    HF_TRY(hf_death_futex_start(connection));
    HF_CRASH_POINT("init.death_futex_held");
    hf_daemon_send(HF_RANK_REQUEST(STARTED, .started = HF_MESSAGE(Started, started, .port = port)));
    return MPI_SUCCESS;
}

void hf_daemon_share_output(void)
{
    static bool shared;
    if (is_singleton && !shared && fcntl(STDOUT_FILENO, F_GETFD) >= 0)
        hf_daemon_send_fd(HF_RANK_REQUEST(SHARE_OUTPUT, .share_output = HF_EMPTY), STDOUT_FILENO);
    shared = true;
}

void hf_daemon_abort(int code, const char *reason)
{
    fflush(stdout);
    fflush(stderr);
    if (is_singleton || !hf_state.welcome || hf_state.is_forked_child) {
        fprintf(stderr, "holdfast: %s\n", reason);
        _exit(code && !(code & 0xff) ? 1 : code);
    }
    hf_daemon_send(HF_RANK_REQUEST(ABORT, .abort = HF_MESSAGE(Abort, abort, .code = code, .reason = (char *)reason)));
    /* Another launcher learns of the abort only from the exit status. */
    if (adopted_pid)
        _exit(code & 0xff ? code : 1);
    /* The daemon kills every rank, this one included. */
    for (;;)
        pause();
}
