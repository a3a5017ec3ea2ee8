#include "libmpi/client/messages.h"

#include <assert.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "libmpi/client/renumbering.h"
#include "libmpi/progress/progress.h"
#include "proto/base/descriptors.h"

enum { NOTICE_KINDS = 64, SHORT_REQUEST_BYTES = 8 * HF_KIB };

static int connection = -1;
/* Guards writes to `connection`, so that two threads' requests are not interleaved. The library's lock is not enough,
 * since the progress thread sends its snapshot reports without holding that lock. */
static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
static struct hf_buffer from_socket, from_control_block;
static void (*handlers[NOTICE_KINDS])(const Hf__Notice *notice);

int hf_daemon_connect(const char *socket_path)
{
    return connection = HF_OWN_FD(hf_unix_connect(socket_path));
}

void hf_daemon_reconnect(int fd)
{
    connection = fd;
    hf_buffer_clear(&from_socket);
    hf_buffer_clear(&from_control_block);
}

static _Noreturn void die_with_daemon(void)
{
    raise(SIGKILL);
    _exit(1);
}

void hf_daemon_die_if_gone(void)
{
    if (hf_fd_is_ready(connection, POLLRDHUP, 0))
        die_with_daemon();
}

/* Gives a forked child a fake mailbox that always seems to hold a notice. The child must not communicate, and every
 * call that communicates first checks for notices. Such a call therefore reaches stop_forked_child, with no extra test
 * on the fast path. */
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
    Hf__RankRequest *copy = hf_state.proc_shift ? hf_renumber(hf_message_copy(request), HF_TO_DAEMON) : NULL;
    /* Send an abort without taking the mutex. MPI_Abort may be called from a signal handler while this thread already
     * holds the mutex, and would then deadlock. */
    bool locks = request->body_case != HF__RANK_REQUEST__BODY_ABORT && !pthread_mutex_lock(&sending);
    bool is_sent = hf_unix_send_message(connection, copy ? copy : request, &fd, fd >= 0);
    if (locks)
        pthread_mutex_unlock(&sending);
    hf_message_free(copy);
    if (is_sent)
        return;
    if (fd < 0 || errno != ETOOMANYREFS)
        die_with_daemon();
    hf_daemon_abort(MPI_ERR_OTHER, "this user has too many descriptors in flight; raise ulimit -n");
}

void hf_daemon_send(const Hf__RankRequest *request)
{
    hf_daemon_send_fd(request, -1);
}

void hf_daemon_send_short(const Hf__RankRequest *request)
{
    uint8_t bytes[SHORT_REQUEST_BYTES];
    size_t size = hf_message_frame_in(bytes, sizeof bytes, request);
    pthread_mutex_lock(&sending);
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(connection, bytes + done, size - done, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            die_with_daemon();
        done += (size_t)HF_MAX(sent, 0);
    }
    pthread_mutex_unlock(&sending);
}

Hf__Notice *hf_daemon_try_receive(struct hf_passed_fds *passed)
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
    Hf__Notice *notice = hf_daemon_try_receive(passed);
    if (!notice)
        die_with_daemon();
    return hf_renumber(notice, HF_FROM_DAEMON);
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
            handlers[notice->body_case](hf_renumber(notice, HF_FROM_DAEMON));
        hf_message_free(notice);
    }
    hf_news = hf_alarm = true;
    return true;
}

void hf_daemon_poll_mailbox(void)
{
    hf_progress_add(&(struct hf_poller){.poll = hf_daemon_read_notices});
    pthread_atfork(NULL, NULL, leave_mailbox_in_child);
}
