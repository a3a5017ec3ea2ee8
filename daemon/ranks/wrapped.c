#include "daemon/ranks/wrapped.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/base/proc_fs.h"
#include "daemon/base/resources.h"

enum { UNKNOWN = -1 };

/* The first version of struct pidfd_info, which older headers lack. */
struct exit_info {
    uint64_t mask, cgroup;
    uint32_t ids[11];
    int32_t status;
};

#define GET_EXIT_INFO _IOWR(0xff, 11, struct exit_info)
enum { HAS_EXIT_INFO = 1 << 3 };

struct hf_wrapped {
    uv_poll_t poll; /* watches `pidfd` for the process's end; in use only if the callback `ended` is set */
    struct hf_rank *rank;
    pid_t pid;
    int pidfd;
    int status, said_status; /* wait statuses: the kernel's, and the one that the process itself reported */
    int wrapper_code, wrapper_signal;
    void (*ended)(struct hf_rank *rank, int code, int signal_number);
};

static void free_wrapped(uv_handle_t *handle)
{
    free(handle);
}

void hf_wrapped_release(struct hf_rank *rank)
{
    struct hf_wrapped *wrapped = rank->wrapped;
    if (!wrapped)
        return;
    int pidfd = wrapped->pidfd;
    rank->wrapped = NULL;
    if (wrapped->ended)
        uv_close((uv_handle_t *)&wrapped->poll, free_wrapped);
    else
        free(wrapped);
    if (pidfd >= 0)
        close(pidfd);
}

void hf_wrapped_follow_next(struct hf_rank *rank, pid_t pid)
{
    hf_wrapped_release(rank);
    if (pid == rank->child || pid <= 0)
        return;
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd >= 0 && !hf_descriptor_fits(pidfd, HF_FOR_JOBS)) {
        close(pidfd);
        pidfd = -1;
    }
    rank->wrapped = hf_allocate(sizeof *rank->wrapped);
    *rank->wrapped =
        (struct hf_wrapped){.rank = rank, .pid = pid, .pidfd = pidfd, .status = UNKNOWN, .said_status = UNKNOWN};
}

void hf_wrapped_follow(struct hf_rank *rank, pid_t pid)
{
    if (!rank->pid && !rank->exited && rank->child && !(rank->wrapped && rank->wrapped->pid == pid))
        hf_wrapped_follow_next(rank, pid);
}

void hf_wrapped_note_exit(struct hf_rank *rank, pid_t pid, int code)
{
    if (rank->wrapped && rank->wrapped->pid == pid)
        rank->wrapped->said_status = W_EXITCODE(code & 0xff, 0);
}

void hf_wrapped_look(struct hf_rank *rank)
{
    struct hf_wrapped *wrapped = rank->wrapped;
    if (!wrapped || wrapped->status != UNKNOWN)
        return;
    int status = UNKNOWN;
    bool shown = hf_proc_fs_exit_status(wrapped->pid, &status);
    struct exit_info info = {.mask = HAS_EXIT_INFO};
    /* Prefer the status from the pidfd. Trust /proc only if the process is not yet reaped, since a reaped process's pid
     * may be reused. */
    if (!ioctl(wrapped->pidfd, GET_EXIT_INFO, &info) && info.mask & HAS_EXIT_INFO)
        wrapped->status = info.status;
    else if (shown && (wrapped->pidfd < 0 || !syscall(SYS_pidfd_send_signal, wrapped->pidfd, 0, NULL, 0)))
        wrapped->status = status;
}

/* Returns the MPI process's wait status: the kernel's if that is known, or else the one that the process reported when
 * it called exit. With neither, assumes that the process was killed. */
static int status_of(const struct hf_wrapped *wrapped)
{
    return wrapped->status != UNKNOWN        ? wrapped->status
           : wrapped->said_status != UNKNOWN ? wrapped->said_status
                                             : W_EXITCODE(0, SIGKILL);
}

bool hf_wrapped_was_killed(const struct hf_rank *rank)
{
    return rank->wrapped && WIFSIGNALED(status_of(rank->wrapped));
}

static bool is_running(const struct hf_wrapped *wrapped)
{
    return wrapped->pidfd >= 0 && !hf_fd_is_ready(wrapped->pidfd, POLLIN, 0);
}

static void on_ended(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    const struct hf_wrapped *wrapped = (struct hf_wrapped *)poll;
    uv_poll_stop(poll);
    wrapped->ended(wrapped->rank, wrapped->wrapper_code, wrapped->wrapper_signal);
}

bool hf_wrapped_await(struct hf_rank *rank, int code, int signal_number,
                      void (*ended)(struct hf_rank *rank, int code, int signal_number))
{
    struct hf_wrapped *wrapped = rank->wrapped;
    /* If a signal killed the wrapper, wait for the MPI process only if that signal was a request to end. The MPI
     * process may then have got the signal too, and may still be saving its state. */
    bool was_asked = signal_number == SIGTERM || signal_number == SIGINT || signal_number == SIGHUP;
    if (!wrapped || !rank->pid || (signal_number && !was_asked) || !is_running(wrapped) ||
        uv_poll_init(hf_daemon.loop, &wrapped->poll, wrapped->pidfd))
        return false;
    wrapped->wrapper_code = code;
    wrapped->wrapper_signal = signal_number;
    wrapped->ended = ended;
    uv_poll_start(&wrapped->poll, UV_READABLE, on_ended);
    return true;
}

void hf_wrapped_correct(struct hf_rank *rank, int *code, int *signal_number)
{
    if (!rank->wrapped || is_running(rank->wrapped))
        return;
    hf_wrapped_look(rank);
    int status = status_of(rank->wrapped), own_signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    bool wrapper_failed = *code || *signal_number;
    /* If the process never initialized MPI, it may have been just a helper that is linked with the library. Keep the
     * wrapper's status then, unless a signal other than SIGPIPE killed the process. */
    if (!rank->pid && (!own_signal || own_signal == SIGPIPE))
        return;
    if (own_signal || !rank->finalized || !wrapper_failed) {
        *code = own_signal ? 0 : WEXITSTATUS(status);
        *signal_number = own_signal;
    }
}

void hf_wrapped_serialize(struct hf_archive *archive, struct hf_rank *rank,
                          void (*ended)(struct hf_rank *rank, int code, int signal_number))
{
    HF_ARCHIVE_OPTIONAL (archive, rank->wrapped) {
        struct hf_wrapped *wrapped = rank->wrapped;
        bool is_awaited = wrapped->ended;
        wrapped->rank = rank;
        HF_ARCHIVE(archive, wrapped->pid, wrapped->status, wrapped->said_status, wrapped->wrapper_code,
                   wrapped->wrapper_signal, is_awaited);
        HF_ARCHIVE_FD(archive, wrapped->pidfd);
        if (hf_archive_resumes(archive) && is_awaited &&
            !uv_poll_init(hf_daemon.loop, &wrapped->poll, wrapped->pidfd)) {
            wrapped->ended = ended;
            uv_poll_start(&wrapped->poll, UV_READABLE, on_ended);
        }
    }
}
