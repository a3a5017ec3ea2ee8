#include "libmpi/progress/progress_thread.h"

#include <assert.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libmpi/progress/progress.h"
#include "proto/base/descriptors.h"

enum {
    LOOK_MS = 2,
    LONGEST_LOOK_MS = 16,
    FIRST_NAP_MS = 1,
    NAP_MS = 500,
    FOR_EVER = -1,
    HURRY_BYTES = 4 * HF_MIB,
    HURRY_PAUSE_US = 20,
    SOURCE_LIMIT = 4,
    SERVICE_LIMIT = 2
};

_Atomic enum hf_progress_thread_state hf_progress_thread_state;

/* The numbers of open windows that need the progress thread, and of pending errands (such as unfinished sends). Both
 * change only under the library's lock. */
static _Atomic int users, errands;
static _Atomic bool resting = true; /* the progress thread has no work, and sleeps until woken by `bell` */
/* Set if an MPI call has left errands (such as unfinished sends) since the progress thread last checked. More are then
 * likely, so the thread keeps waking on a timer, which is cheaper than each call having to wake it. */
static _Atomic bool summoned;
static _Atomic bool is_hurried;
static _Thread_local bool has_had_errands;
static int look_ms = LOOK_MS;
static _Atomic bool stopping;
static int bell = -1, watched = -1;
static void (*next_task)(void);
/* The epoll set that wakes the progress thread when messages arrive. The program's threads sleep on a different one, so
 * that neither can consume the other's wake-up. */
static int arrivals = -1;
static int sources[SOURCE_LIMIT];
static size_t source_count;
static struct {
    int fd;
    bool (*serve)(int fd); /* set to NULL once it has returned false */
} services[SERVICE_LIMIT];
static _Atomic size_t service_count;

void hf_progress_thread_serve(int fd, bool (*serve)(int fd))
{
    assert(service_count < SERVICE_LIMIT);
    services[service_count].fd = fd;
    services[service_count].serve = serve;
    service_count++;
    if (bell >= 0)
        eventfd_write(bell, 1);
}

void hf_progress_thread_watch(int fd)
{
    if (source_count < SOURCE_LIMIT)
        sources[source_count++] = fd;
    if (arrivals >= 0)
        epoll_ctl(arrivals, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

static int watch_arrivals(void)
{
    int doorbell = hf_state.doorbells[hf_state.mailbox_index % HF_DOORBELLS],
        set = HF_OWN_FD(epoll_create1(EPOLL_CLOEXEC));
    bool failed =
        set < 0 || epoll_ctl(set, EPOLL_CTL_ADD, doorbell, &(struct epoll_event){.events = EPOLLIN | EPOLLET});
    for (size_t i = 0; !failed && i < source_count; i++)
        failed = epoll_ctl(set, EPOLL_CTL_ADD, sources[i], &(struct epoll_event){.events = EPOLLIN});
    if (!failed) {
        arrivals = set;
        return MPI_SUCCESS;
    }
    int error = hf_fail(MPI_ERR_OTHER, "cannot watch for requests: %m");
    if (set >= 0)
        close(set);
    return error;
}

static bool is_needed(void)
{
    return users || errands;
}

static void rouse(void)
{
    if (!resting)
        return;
    resting = false;
    eventfd_write(bell, 1);
}

int hf_progress_thread_acquire(void)
{
    hf_lock_enable();
    if (arrivals < 0)
        HF_TRY(watch_arrivals());
    users++;
    rouse();
    return MPI_SUCCESS;
}

void hf_progress_thread_release(void)
{
    users--;
    if (!is_needed())
        hf_progress_thread_yield();
}

static bool needs_lock(void)
{
    /* Once no errands (unfinished sends) are left, let locking be turned off, but only by a thread that has had
     * errands. That thread then holds the lock, and so sees the progress thread's writes. If another thread turned
     * locking off, say in MPI_Initialized, the sending thread would not take the lock again, and could miss them. */
    if (!errands)
        return !has_had_errands;
    atomic_store_explicit(&summoned, true, memory_order_relaxed);
    rouse();
    return true;
}

void hf_progress_thread_toggle_errand(bool *errand)
{
    *errand = !*errand;
    has_had_errands = true;
    hf_lock_while(needs_lock);
    errands += *errand ? 1 : -1;
    if (!is_needed())
        hf_progress_thread_yield();
}

void hf_progress_thread_hurry(size_t bytes)
{
    if (bytes < HURRY_BYTES || is_hurried)
        return;
    enum hf_progress_thread_state dismissed = HF_PROGRESS_THREAD_YIELDED;
    atomic_compare_exchange_strong(&hf_progress_thread_state, &dismissed, HF_PROGRESS_THREAD_LOOKING);
    resting = false;
    is_hurried = true;
    eventfd_write(bell, 1);
}

void hf_progress_thread_yield_now(void)
{
    enum hf_progress_thread_state before = atomic_exchange(&hf_progress_thread_state, HF_PROGRESS_THREAD_YIELDED);
    if (before == HF_PROGRESS_THREAD_POLLING)
        hf_state.mailbox->sleep = HF_AWAKE;
    if (before >= HF_PROGRESS_THREAD_POLLING)
        eventfd_write(bell, 1);
}

/* Returns how many ms the progress thread sleeps before it checks again whether the program is polling. Each check
 * briefly takes the program's core, so the interval doubles each time, unless a window needs the progress thread. */
static int look_again(void)
{
    int sleep_ms = users ? LOOK_MS : look_ms;
    look_ms = HF_MIN(2 * look_ms, LONGEST_LOOK_MS);
    return sleep_ms;
}

/* Polls on the program's behalf, under the lock. Returns how long to sleep. */
static int stand_in(void)
{
    look_ms = LOOK_MS;
    if (!is_needed()) {
        resting = true;
        hf_progress_thread_yield();
        return FOR_EVER;
    }
    if (hf_progress_thread_state == HF_PROGRESS_THREAD_YIELDED)
        return 0;
    if (hf_progress_is_led()) {
        hf_progress_thread_state = HF_PROGRESS_THREAD_PARKED;
        return FOR_EVER;
    }
    /* The mailbox's sleep flag asks senders to wake this thread. Unless the flag was already set (`announced`), sleep
     * only briefly, since a sender may not have seen it yet. */
    bool announced = hf_progress_thread_state == HF_PROGRESS_THREAD_POLLING && hf_state.mailbox->sleep;
    bool wakeable = arrivals >= 0 || !watch_arrivals();
    hf_progress_thread_state = HF_PROGRESS_THREAD_POLLING;
    return hf_progress_in_background() ? 0 : announced && wakeable ? NAP_MS : FIRST_NAP_MS;
}

/* Does one round of the progress thread's work, and returns how many ms to sleep. Sets `*wakers` to an epoll set if
 * incoming messages should end that sleep. */
static int take_turn(int *wakers)
{
    /* Give the call that has woken this thread the time to return, and the program the time to wait instead. */
    if (atomic_exchange(&is_hurried, false))
        usleep(HURRY_PAUSE_US);
    if (resting)
        return FOR_EVER;
    if (atomic_exchange(&summoned, false) && !is_needed())
        return look_again();
    enum hf_progress_thread_state dismissed = HF_PROGRESS_THREAD_YIELDED;
    if (is_needed() &&
        atomic_compare_exchange_strong(&hf_progress_thread_state, &dismissed, HF_PROGRESS_THREAD_LOOKING))
        return look_again();
    /* Block on the library's lock only if a window needs this thread (`users`). If there are only unfinished sends, try
     * again later: a single-threaded program holds the lock for as long as it spins in a wait. */
    if (users)
        hf_lock_acquire();
    else if (!hf_lock_try())
        return look_again();
    int sleep_ms = stand_in();
    if (hf_progress_thread_state == HF_PROGRESS_THREAD_POLLING)
        *wakers = arrivals;
    hf_lock_release();
    return sleep_ms;
}

void hf_progress_thread_run_next(void (*task)(void))
{
    next_task = task;
}

void hf_progress_thread_forget(void)
{
    arrivals = bell = -1;
    source_count = 0;
    service_count = 0;
}

int hf_progress_thread_prepare(int connection)
{
    watched = connection;
    bell = HF_OWN_FD(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    return bell < 0 ? hf_fail(MPI_ERR_OTHER, "cannot start the library's thread: %m") : MPI_SUCCESS;
}

void hf_progress_thread_stop(void)
{
    stopping = true;
    eventfd_write(bell, 1);
}

int hf_progress_thread_run(void)
{
    enum { WATCHED, BELL, ARRIVALS, SERVICES };
    while (!stopping) {
        struct pollfd fds[SERVICES + SERVICE_LIMIT] = {{watched, POLLRDHUP, 0}, {bell, POLLIN, 0}, {-1, POLLIN, 0}};
        int sleep_ms = take_turn(&fds[ARRIVALS].fd);
        size_t served = service_count;
        for (size_t i = 0; i < served; i++)
            fds[SERVICES + i] = (struct pollfd){services[i].serve ? services[i].fd : -1, POLLIN, 0};
        if (!sleep_ms || poll(fds, SERVICES + served, sleep_ms) <= 0)
            continue;
        if (fds[WATCHED].revents || fds[BELL].revents & POLLNVAL)
            return fds[WATCHED].revents | fds[BELL].revents;
        if (fds[BELL].revents)
            eventfd_read(bell, &(eventfd_t){0});
        struct epoll_event events[SOURCE_LIMIT + 1];
        if (fds[ARRIVALS].revents)
            epoll_wait(fds[ARRIVALS].fd, events, HF_COUNT_OF(events), 0);
        for (size_t i = 0; i < served; i++)
            if (fds[SERVICES + i].revents && !services[i].serve(services[i].fd))
                services[i].serve = NULL;
        void (*task)(void) = next_task;
        next_task = NULL;
        if (task)
            task();
    }
    return 0;
}
