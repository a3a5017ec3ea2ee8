#include "libmpi/runtime/deputy.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "libmpi/runtime/progress.h"

enum { LOOK_MS = 2, FIRST_NAP_MS = 1, NAP_MS = 500, FOR_EVER = -1, SOURCE_LIMIT = 4 };

_Atomic enum hf_deputy_state hf_deputy_state;

static _Atomic int employers;
static int bell = -1;
/* The deputy's own epoll set, so that it and a sleeping thread cannot swallow each other's doorbell. */
static int arrivals = -1;
static int sources[SOURCE_LIMIT];
static size_t source_count;
static int served = -1;
static bool (*server)(int fd);

void hf_deputy_serve(int fd, bool (*serve)(int fd))
{
    served = fd;
    server = serve;
}

void hf_deputy_watch(int fd)
{
    if (source_count < SOURCE_LIMIT)
        sources[source_count++] = fd;
    if (arrivals >= 0)
        epoll_ctl(arrivals, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

static int watch_arrivals(void)
{
    int doorbell = hf_state.doorbells[hf_state.seat_index % HF_DOORBELLS], set = epoll_create1(EPOLL_CLOEXEC);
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

int hf_deputy_hire(void)
{
    if (arrivals < 0)
        HF_TRY(watch_arrivals());
    hf_lock_enable();
    if (!employers++)
        eventfd_write(bell, 1);
    return MPI_SUCCESS;
}

void hf_deputy_let_go(void)
{
    if (!--employers)
        hf_deputy_dismiss();
}

void hf_deputy_dismiss_now(void)
{
    enum hf_deputy_state before = atomic_exchange(&hf_deputy_state, HF_DEPUTY_DISMISSED);
    if (before == HF_DEPUTY_ON_DUTY)
        hf_state.seat->sleep = HF_AWAKE;
    if (before >= HF_DEPUTY_ON_DUTY)
        eventfd_write(bell, 1);
}

/* With the lock. Returns how long to sleep. */
static int stand_in(void)
{
    if (!employers || hf_deputy_state == HF_DEPUTY_DISMISSED)
        return 0;
    if (hf_progress_is_led()) {
        hf_deputy_state = HF_DEPUTY_PARKED;
        return FOR_EVER;
    }
    /* As in any wait, a short first nap covers a sender that had not yet seen the announcement. */
    bool announced = hf_deputy_state == HF_DEPUTY_ON_DUTY && hf_state.seat->sleep;
    hf_deputy_state = HF_DEPUTY_ON_DUTY;
    return hf_progress_as_deputy() ? 0 : announced ? NAP_MS : FIRST_NAP_MS;
}

static int take_turn(void)
{
    if (!employers)
        return FOR_EVER;
    enum hf_deputy_state dismissed = HF_DEPUTY_DISMISSED;
    if (atomic_compare_exchange_strong(&hf_deputy_state, &dismissed, HF_DEPUTY_LOOKING))
        return LOOK_MS;
    hf_lock_acquire();
    int sleep_ms = stand_in();
    hf_lock_release();
    return sleep_ms;
}

int hf_deputy_prepare(void)
{
    bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return bell < 0 ? hf_fail(MPI_ERR_OTHER, "cannot start the library's thread: %m") : MPI_SUCCESS;
}

int hf_deputy_run(int watched)
{
    for (;;) {
        int sleep_ms = take_turn();
        struct pollfd fds[] = {{watched, POLLRDHUP, 0},
                               {bell, POLLIN, 0},
                               {hf_deputy_state == HF_DEPUTY_ON_DUTY ? arrivals : -1, POLLIN, 0},
                               {served, POLLIN, 0}};
        if (!sleep_ms || poll(fds, HF_COUNT_OF(fds), sleep_ms) <= 0)
            continue;
        if (fds[0].revents || fds[1].revents & POLLNVAL)
            return fds[0].revents | fds[1].revents;
        if (fds[1].revents)
            eventfd_read(bell, &(eventfd_t){0});
        struct epoll_event events[SOURCE_LIMIT + 1];
        if (fds[2].revents)
            epoll_wait(arrivals, events, HF_COUNT_OF(events), 0);
        if (fds[3].revents && !server(served))
            served = -1;
    }
}
