/* The fabric as a whole: its port, its polls, and the fence. */
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "libmpi/base/lock.h"
#include "libmpi/base/statistics.h"
#include "libmpi/progress/progress.h"
#include "libmpi/progress/progress_thread.h"
#include "libmpi/transport/fabric/lane.h"
#include "proto/base/descriptors.h"

enum {
    TICK_MS = 500,
    POLLS_BETWEEN_CLOCK_READS = 64,
    /* A fence makes peers fence too. The pause lets that die down, with all transfers on TCP. */
    REOPEN_MS = 50,
    RETRY_NS = 1000 * 1000,
    DESCRIPTORS_PER_LANE = 4,
};

struct hf_fabric hf_fabric = {.busy = HF_LIST_INIT(hf_fabric.busy)};

/* An epoll set, which stays the same as ports come and go. It holds the port's descriptor and `timer`. */
static int wakers = -1, timer = -1;
static uint64_t next_tick_ms, reopen_at_ms;
static bool errand, is_polling, is_exiting, timer_is_set;

struct hf_lane *hf_lane_to(struct hf_peer *peer)
{
    struct hf_lane *lane = hf_lane_find(peer);
    if (lane)
        return lane;
    lane = hf_allocate(sizeof *lane);
    lane->peer = peer;
    lane->own_token = hf_random_id();
    lane->attempt = lane->own_token / 2; /* unlike that of any lane before a restore */
    lane->ack_due = UINT64_MAX;
    struct hf_list *lists[] = {&lane->busy, &lane->kept, &lane->early, &lane->keys, &lane->operations};
    for (size_t i = 0; i < HF_COUNT_OF(lists); i++)
        hf_list_init(lists[i]);
    hf_map_put(&hf_fabric.by_proc, peer->proc, lane);
    hf_map_put(&hf_fabric.by_token, lane->own_token, lane);
    if (hf_fabric.provider) {
        hf_fd_limit_add(DESCRIPTORS_PER_LANE);
        /* Peers wait for echoes and acknowledgements, which must come while the program computes. */
        hf_progress_thread_errand(&errand, !is_exiting);
    }
    return lane;
}

void hf_fabric_note_trouble(void *owner, const char *problem)
{
    struct hf_lane *lane = owner;
    if (lane->endpoint && !lane->trouble) {
        lane->trouble = problem;
        hf_lane_mark_busy(lane);
    }
}

static int open_port(void)
{
    HF_TRY(hf_fabric.provider->start(hf_fabric.has_card && hf_settings.rdma == HF_RDMA_AUTO, &hf_fabric.port));
    epoll_ctl(wakers, EPOLL_CTL_ADD, hf_fabric.port.wakeup_fd, &(struct epoll_event){.events = EPOLLIN});
    hf_fabric.is_open = true;
    return MPI_SUCCESS;
}

static void close_port(bool wholly)
{
    if (hf_fabric.is_open) {
        hf_fabric.is_open = false;
        HF_MAP_EACH (lane, &hf_fabric.by_proc, struct hf_lane) {
            hf_rdma_fail_all(lane);
            hf_lane_disconnect(lane);
            lane->was_fenced = true;
            hf_lane_mark_busy(lane);
        }
        hf_rdma_deregister_all();
        epoll_ctl(wakers, EPOLL_CTL_DEL, hf_fabric.port.wakeup_fd, NULL);
    }
    hf_fabric.provider->stop(wholly);
    hf_stream_note_stopped();
    reopen_at_ms = hf_now_ms() + REOPEN_MS;
}

void hf_fabric_fence(void)
{
    if (!hf_fabric.is_open)
        return;
    hf_statistics.fences++;
    close_port(false);
}

void hf_fabric_detach(void)
{
    if (hf_fabric.provider)
        close_port(true);
}

static void reopen(void)
{
    if (open_port()) {
        reopen_at_ms = UINT64_MAX;
        hf_network_fall_back(hf_error_detail());
        hf_error_forget();
        hf_fabric.provider->stop(true);
        hf_fabric.provider = NULL;
    }
    HF_MAP_EACH (lane, &hf_fabric.by_proc, struct hf_lane)
        hf_lane_offer(lane);
}

static bool serve_lanes(void)
{
    struct hf_list waiting;
    struct hf_lane *lane;
    bool happened = false;
    hf_list_move(&waiting, &hf_fabric.busy);
    while ((lane = HF_LIST_FIRST(&waiting, struct hf_lane, busy))) {
        hf_list_remove(&lane->busy);
        happened |= hf_lane_serve(lane);
    }
    return happened;
}

static void keep_time(void)
{
    uint64_t now_ms = hf_now_ms();
    if (!hf_fabric.is_open && now_ms >= reopen_at_ms && hf_list_empty(&hf_fabric.busy))
        reopen();
    if (now_ms < next_tick_ms)
        return;
    next_tick_ms = now_ms + TICK_MS;
    HF_MAP_EACH (lane, &hf_fabric.by_proc, struct hf_lane)
        hf_lane_tick(lane);
}

/* Makes sure that a sleep ends when there is work again. Returns false if there is some now. */
static bool may_sleep(void)
{
    bool must_poll = !hf_list_empty(&hf_fabric.busy) || (hf_fabric.is_open && hf_fabric.port.wakeup_fd < 0);
    long nanoseconds = must_poll ? RETRY_NS : hf_fabric.is_open || !hf_fabric.provider ? 0 : REOPEN_MS * 1000 * 1000;
    if (nanoseconds || timer_is_set)
        timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = nanoseconds}, NULL);
    timer_is_set = nanoseconds;
    return !hf_fabric.is_open || hf_fabric.provider->may_sleep();
}

static bool poll_port(void)
{
    if (!hf_fabric.is_open || is_polling)
        return false;
    is_polling = true;
    bool happened = hf_fabric.provider->poll();
    is_polling = false;
    return happened;
}

static bool poll_fabric(void)
{
    static unsigned polls;
    if (wakers < 0)
        return false;
    bool happened = poll_port();
    bool is_drowsy = atomic_load_explicit(&hf_state.mailbox->sleep, memory_order_relaxed);
    if (!hf_list_empty(&hf_fabric.busy))
        happened |= serve_lanes();
    happened |= hf_rdma_report();
    if (is_drowsy || !hf_fabric.is_open || ++polls % POLLS_BETWEEN_CLOCK_READS == 0)
        keep_time();
    return happened || (is_drowsy && !may_sleep());
}

static void offer(struct hf_peer *peer)
{
    hf_lane_offer(hf_lane_to(peer));
}

static void drain(HF_UNUSED struct hf_peer *peer)
{
    enum { MOST_POLLS = 4096 }; /* since other peers may never stop sending */
    for (int i = 0; i < MOST_POLLS && poll_port(); i++)
        continue;
}

static bool is_settled(struct hf_lane *lane)
{
    if (lane->peer->state || lane->peer->broken)
        return true;
    if (lane->stage == HF_LANE_CARRYING && !lane->was_fenced) {
        hf_stream_ask_for_ack(lane);
        return !hf_lane_is_waiting(lane);
    }
    /* A job that ends soon must still learn that its network does not work. */
    bool is_known = lane->stage == HF_LANE_GIVEN_UP || lane->has_carried || !hf_fabric.provider;
    return is_known && !lane->was_fenced && hf_list_empty(&lane->peer->queue);
}

static void flush(struct hf_peer *peer)
{
    struct hf_lane *lane = hf_lane_find(peer);
    if (!lane || is_settled(lane))
        return;
    hf_peer_watch(peer);
    HF_WAIT_UNTIL(is_settled(lane), NULL);
}

const struct hf_network_upgrade hf_fabric_upgrade = {offer, drain, flush};

static void on_peer_gone(struct hf_peer *peer)
{
    struct hf_lane *lane = hf_lane_find(peer);
    if (!lane)
        return;
    hf_lane_disconnect(lane);
    lane->stage = HF_LANE_GIVEN_UP;
    hf_stream_drop(lane);
}

/* The progress thread must not be in a library whose destructors run. */
static void stop_background_polls(void)
{
    if (hf_state.is_forked_child)
        return;
    hf_lock();
    is_exiting = true;
    hf_progress_thread_errand(&errand, false);
    hf_unlock();
}

void hf_fabric_prepare(const struct hf_base_network *base)
{
    HF_MAP_EACH (lane, &hf_fabric.by_proc, struct hf_lane) {
        hf_stream_drop(lane);
        free(lane->address);
        free(lane);
    }
    hf_map_clear(&hf_fabric.by_proc);
    hf_map_clear(&hf_fabric.by_token);
    hf_list_init(&hf_fabric.busy);
    hf_fabric.base = base;
    hf_fabric.provider = NULL;
    wakers = -1;
    hf_handshakes_start();
    hf_stream_prepare();
}

static int make_wakers(void)
{
    if ((wakers = HF_OWN_FD(epoll_create1(EPOLL_CLOEXEC))) < 0 ||
        (timer = HF_OWN_FD(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC))) < 0 ||
        epoll_ctl(wakers, EPOLL_CTL_ADD, timer, &(struct epoll_event){.events = EPOLLIN}))
        return hf_fail(MPI_ERR_OTHER, "cannot wait for peers: %m");
    hf_progress_thread_watch(wakers);
    return hf_fabric.base->wake_on(wakers);
}

int hf_fabric_start(const struct hf_provider *provider, bool has_card, const char **description)
{
    static bool has_exit_handler;
    if (wakers < 0)
        HF_TRY(make_wakers());
    hf_fabric.provider = provider;
    hf_fabric.has_card = has_card;
    int error = open_port();
    if (error) {
        provider->stop(true);
        hf_fabric.provider = NULL;
        return error;
    }
    has_exit_handler = has_exit_handler || !atexit(stop_background_polls);
    hf_peers_listen(on_peer_gone);
    hf_progress_add(&(struct hf_poller){.poll = poll_fabric});
    *description = hf_fabric.port.description;
    return MPI_SUCCESS;
}
