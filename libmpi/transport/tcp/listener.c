#include "libmpi/transport/tcp/listener.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libmpi/client/connected.h"
#include "libmpi/client/daemon.h"
#include "libmpi/progress/progress_thread.h"
#include "proto/base/crash_point.h"
#include "proto/base/descriptors.h"
#include "proto/base/list.h"
#include "proto/wire/socket.h"

enum { STRANGER_LIMIT = 1024, DESCRIPTORS_PER_STRANGER = 16, BATCH = 64 };

struct caller {
    struct hf_list link; /* in `strangers`, then in `greeted`, and then in `welcomed` */
    int fd;
    struct hf_challenge challenge;
};

/* Guards the state below, which the program's threads share with the progress thread. The library's lock would not do,
 * since a single-threaded program does not take it. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct hf_list strangers = HF_LIST_INIT(strangers), greeted = HF_LIST_INIT(greeted),
                      welcomed = HF_LIST_INIT(welcomed);
static size_t stranger_count, stranger_limit;
static int listener = -1;
static int sockets = -1; /* an epoll set of the listener and the connections that have not passed the challenge */
static int bell = -1;    /* an eventfd, readable while accepted connections wait for hf_listener_take */
static ino_t listener_inode;
static uint32_t own_name;

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* The progress thread allocates while it admits a caller. Not every allocator survives a fork at that moment:
 * AddressSanitizer's stays locked in the child. */
HF_AT_LOAD static void hold_off_forks(void)
{
    pthread_atfork(lock, unlock, unlock);
}

static void settle(struct caller *caller, bool welcome)
{
    epoll_ctl(sockets, EPOLL_CTL_DEL, caller->fd, NULL);
    hf_list_remove(&caller->link);
    stranger_count--;
    if (welcome) {
        hf_list_append(&welcomed, &caller->link);
        eventfd_write(bell, 1);
    } else {
        close(caller->fd);
        free(caller);
    }
}

/* Goes on with the challenge, and returns true if it is still open. Otherwise it has welcomed the caller, or freed it.
 */
static bool hear(struct caller *caller)
{
    enum hf_challenge_result result = hf_challenge_continue(&caller->challenge, caller->fd, own_name);
    if (result != HF_CHALLENGE_PENDING) {
        settle(caller, result == HF_CHALLENGE_PASSED);
    } else if (caller->challenge.stage != HF_AWAITS_GREETING) {
        hf_list_remove(&caller->link);
        hf_list_append(&greeted, &caller->link);
    }
    return result == HF_CHALLENGE_PENDING;
}

/* A caller with a good greeting is a peer, unless it plays back a recording, so it goes last. */
static void drop_oldest_stranger(void)
{
    bool has_greeted = hf_list_empty(&strangers);
    struct caller *oldest = HF_CONTAINER((has_greeted ? greeted : strangers).next, struct caller, link);
    if (hear(oldest) && (has_greeted || oldest->challenge.stage == HF_AWAITS_GREETING))
        settle(oldest, false);
}

static void add_stranger(int fd)
{
    HF_CRASH_POINT("tcp.accepted");
    struct caller *caller = hf_allocate(sizeof *caller);
    caller->fd = fd;
    hf_challenge_expect(&caller->challenge, hf_state.welcome->secret);
    hf_list_append(&strangers, &caller->link);
    stranger_count++;
    if (hear(caller))
        epoll_ctl(sockets, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = caller}});
    /* All of a large job's ranks may call at once. */
    size_t limit = stranger_limit + (hf_list_empty(&strangers) ? hf_state.welcome->universe_size : 0);
    if (stranger_count > limit)
        drop_oldest_stranger();
}

/* Accepts up to BATCH connections. Returns false if one is waiting but this process has no file descriptor left for
 * it. */
static bool accept_some(void)
{
    for (int i = 0; i < BATCH; i++) {
        int fd = HF_OWN_FD(hf_tcp_accept(listener));
        if (fd >= 0) {
            add_stranger(fd);
            continue;
        }
        /* Running out of descriptors matters only if a connection is waiting, and accept reports it even if none is. */
        if ((errno != EMFILE && errno != ENFILE) || !hf_fd_is_ready(listener, POLLIN, 0))
            return true;
        if (!stranger_count)
            return false;
        drop_oldest_stranger();
    }
    return true;
}

static bool admit_callers(void)
{
    struct epoll_event events[BATCH];
    bool dialled = false;
    lock();
    int count = epoll_wait(sockets, events, BATCH, 0);
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr)
            hear(events[i].data.ptr);
        else
            dialled = true;
    }
    /* Accept new connections last. Doing so may drop an older connection, and free a `struct caller` that `events`
     * points to. */
    bool coped = !dialled || accept_some();
    unlock();
    return coped;
}

/* Accepts connections in the progress thread. If descriptors run out, it returns false and is not called again. The
 * program's thread then meets the same error when it polls, and reports it. */
static bool serve(HF_UNUSED int fd)
{
    struct stat found;
    /* Check that `listener` is still the same socket. A program that is done with MPI may have closed the descriptor,
     * and opened another with its number. */
    return !fstat(listener, &found) && found.st_ino == listener_inode && admit_callers();
}

void hf_listener_poll(void)
{
    if (!admit_callers())
        hf_daemon_abort(MPI_ERR_OTHER, "too many open files to accept a peer's connection; raise ulimit -Hn");
}

int hf_listener_take(struct hf_challenge *passed)
{
    lock();
    struct caller *caller = HF_LIST_FIRST(&welcomed, struct caller, link);
    if (caller)
        hf_list_remove(&caller->link);
    if (caller && hf_list_empty(&welcomed))
        eventfd_read(bell, &(eventfd_t){0});
    unlock();
    if (!caller)
        return -1;
    int fd = caller->fd;
    *passed = caller->challenge;
    free(caller);
    return fd;
}

static bool watch(int set, int fd)
{
    return fd >= 0 && !epoll_ctl(set, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

/* Frees callers whose sockets a restored process no longer has. */
static void forget_callers(struct hf_list *callers)
{
    HF_LIST_EACH (caller, callers, struct caller, link)
        free(caller);
    hf_list_init(callers);
    stranger_count = 0;
}

int hf_listener_start(int epoll_fd, uint16_t *port)
{
    const struct hf_welcome *job = hf_state.welcome;
    struct hf_ports ports = {job->first_port, job->last_port};
    forget_callers(&strangers);
    forget_callers(&greeted);
    forget_callers(&welcomed);
    listener = HF_OWN_FD(hf_tcp_listen_within(*job->listen_address ? job->listen_address : "::", ports, port));
    if (listener < 0 && errno == EADDRINUSE && ports.first)
        return hf_fail(MPI_ERR_OTHER, "no port from %u to %u is free on %s; each rank needs one", ports.first,
                       ports.last, job->node_name);
    struct stat made;
    struct rlimit files;
    if (listener < 0 || fstat(listener, &made) || getrlimit(RLIMIT_NOFILE, &files) ||
        !watch(epoll_fd, sockets = HF_OWN_FD(epoll_create1(EPOLL_CLOEXEC))) || !watch(sockets, listener) ||
        !watch(epoll_fd, bell = HF_OWN_FD(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))))
        return hf_fail(MPI_ERR_OTHER, "cannot listen for peers: %m");
    hf_tcp_defer_accept(listener);
    listener_inode = made.st_ino;
    stranger_limit = HF_MIN(files.rlim_max / DESCRIPTORS_PER_STRANGER, STRANGER_LIMIT);
    own_name = hf_proc_export(hf_state.proc);
    hf_progress_thread_serve(sockets, serve);
    return MPI_SUCCESS;
}
