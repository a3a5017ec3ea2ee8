/* The TCP transport: sends frames, polls the sockets, and reads the last data from dead peers. route.c makes and closes
 * the connections. */
#include "libmpi/transport/tcp/tcp.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "libmpi/base/settings.h"
#include "libmpi/progress/progress.h"
#include "libmpi/progress/progress_thread.h"
#include "libmpi/transport/tcp/listener.h"
#include "libmpi/transport/tcp/route.h"
#include "libmpi/transport/tcp/wire.h"
#include "proto/base/descriptors.h"
#include "proto/wire/socket.h"

enum {
    /* With at most this many connections, most polls read each one directly instead of calling epoll first. That saves
     * a system call on each message. */
    DIRECT_CONNECTIONS = 2,
    POLLS_PER_EPOLL = 32,
    POLLS_PER_EPOLL_FOR_DIALS = 256,
    GATHERED_FRAME_BYTES = HF_KIB,
    GATHERED_FRAMES = 128,
    EVENTS = 64,
    /* A test that comes this soon after a fruitless one leaves the sockets alone. */
    TEST_PAUSE_NS = 400,
};

static struct hf_list recently_used = HF_LIST_INIT(recently_used), draining = HF_LIST_INIT(draining);
static _Atomic unsigned polls_until_epoll;
/* How many peers' traffic a fabric carries. If any, the sockets are checked only rarely, so that most polls make no
 * system call. */
static size_t handed_over_count;

/* Whether the queue holds nothing but a CREDIT frame, which allows the peer to send more eager messages. Such a frame
 * can wait, since the peer still has most of its credit. Sending it at once would delay the program's reply to the
 * message just received. */
static bool is_one_credit(const struct hf_list *queue)
{
    return queue->next == queue->previous &&
           HF_CONTAINER(queue->next, struct hf_outgoing, link)->frame.kind == HF_FRAME_CREDIT;
}

static bool gather(struct hf_route *route)
{
    const struct hf_outgoing *last = HF_CONTAINER(route->peer->queue.previous, struct hf_outgoing, link);
    if (!last->may_wait || hf_frame_payload(&last->frame) > GATHERED_FRAME_BYTES)
        return false;
    if (hf_list_empty(&route->recent)) {
        unsigned most = (unsigned)hf_settings.sends_before_gathering;
        /* If the previous burst of sends was long enough to be batched, expect another, and start batching sooner. */
        route->sends_at_once = route->last_burst > most ? HF_MIN(most, 1) : most;
        hf_list_append(&recently_used, &route->recent);
    }
    if (last->frame.kind == HF_FRAME_CREDIT)
        return route->errand || is_one_credit(&route->peer->queue);
    return ++route->recent_sends > route->sends_at_once && route->recent_sends % GATHERED_FRAMES;
}

static void write_queue(struct hf_route *route)
{
    struct hf_peer *peer = route->peer;
    struct hf_connection *connection = route->sending;
    if (hf_list_empty(&peer->queue) || route->peer->broken || route->is_hanging_up)
        return;
    if (!connection && !route->locating)
        hf_route_locate(route);
    if (!connection || connection->awaits_room || gather(route))
        return;
    /* If the write fails, leave the connection open, so that data already received on it can still be read. */
    if (hf_wire_write(connection->fd, connection->cipher, &route->framing, peer) == HF_WIRE_BROKEN)
        hf_peer_report_broken(route->peer, strerror(errno));
    else
        hf_connection_await_room(connection, !hf_list_empty(&peer->queue));
    if (HF_UNLIKELY(route->invited))
        hf_route_accept_invitation(route);
}

static void push(struct hf_peer *peer)
{
    struct hf_route *route = peer->link;
    write_queue(route);
    hf_progress_thread_errand(&route->errand, !hf_list_empty(&peer->queue) && !is_one_credit(&peer->queue));
}

static void on_peer_gone(struct hf_peer *peer)
{
    if (peer->remote)
        hf_progress_thread_errand(&((struct hf_route *)peer->link)->errand, false);
}

/* Sends the frames that were delayed for batching, or that did not fit in the socket's buffer. */
static void flush(struct hf_route *route)
{
    route->recent_sends = 0;
    if (!hf_list_empty(&route->peer->queue))
        HF_CONTAINER(route->peer->queue.previous, struct hf_outgoing, link)->may_wait = false;
    hf_peer_push(route->peer);
}

static void handle_event(struct hf_connection *connection, uint32_t events)
{
    if (connection->fd < 0)
        return;
    if (connection->stage == HF_DIALLING) {
        hf_connection_greet(connection);
    } else if (connection->stage == HF_GREETED) {
        hf_connection_read_welcome(connection);
    } else {
        if (events & EPOLLOUT) {
            hf_connection_await_room(connection, false);
            flush(connection->route);
        }
        if (events & (EPOLLERR | EPOLLHUP) && connection->held)
            hf_connection_check_held(connection);
        else if (events & ~(uint32_t)EPOLLOUT)
            hf_connection_read(connection);
    }
}

static bool poll_events(void)
{
    struct epoll_event events[EVENTS];
    bool happened = false;
    int count = epoll_wait(hf_sockets.epoll_fd, events, EVENTS, 0);
    for (int i = 0; i < count; i++) {
        if (events[i].data.ptr) {
            handle_event(events[i].data.ptr, events[i].events);
        } else {
            hf_listener_poll();
            hf_routes_adopt();
        }
        happened = true;
    }
    return happened;
}

static bool finish_drain(struct hf_route *route, bool at_once)
{
    if (route->sending && route->sending->stage == HF_GREETED)
        hf_connection_read_welcome(route->sending);
    struct hf_connection *connections[] = {route->other, route->sending};
    bool open = false;
    for (size_t i = 0; i < HF_COUNT_OF(connections); i++) {
        struct hf_connection *connection = connections[i];
        while (connection && connection->fd >= 0 && connection->stage == HF_ESTABLISHED &&
               hf_connection_read(connection))
            route->drain_until_ms = 0;
        if (connection && connection->fd >= 0 &&
            (at_once || connection->stage == HF_DIALLING || (connection->held && !route->other)))
            hf_connection_close(connection);
        open |= connection && connection->fd >= 0;
    }
    if (open)
        return false;
    hf_list_remove(&route->draining);
    if (route->next_fd >= 0)
        close(route->next_fd);
    route->next_fd = -1;
    if (hf_sockets.upgrade)
        hf_sockets.upgrade->drain(route->peer);
    hf_peer_drained(route->peer);
    return true;
}

/* Reads the remaining data from dead peers, until their connections close. A dead peer's daemon closes them after the
 * last byte. If that close never arrives, the wait ends after the node timeout. */
static bool poll_draining(void)
{
    bool happened = false;
    uint64_t now = hf_now_ms();
    HF_LIST_EACH (route, &draining, struct hf_route, draining) {
        if (!route->drain_until_ms)
            route->drain_until_ms = now + hf_state.welcome->node_timeout_ms;
        happened |= finish_drain(route, false) ||
                    (route->drain_until_ms && now > route->drain_until_ms && finish_drain(route, true));
    }
    return happened;
}

static bool poll_sockets(void)
{
    static uint64_t idle_test_ns;
    bool happened = false, is_test = hf_poll_kind == HF_POLL_IN_TEST && !handed_over_count;
    struct hf_route *route;
    while ((route = HF_LIST_FIRST(&recently_used, struct hf_route, recent))) {
        hf_list_remove(&route->recent);
        happened |= route->recent_sends > route->sends_at_once;
        route->last_burst = route->recent_sends;
        flush(route);
    }
    if (is_test && hf_now_ns() - idle_test_ns < TEST_PAUSE_NS)
        return happened;
    unsigned polls = atomic_load_explicit(&polls_until_epoll, memory_order_relaxed);
    /* Skip the sockets while this process waits for an answer from its daemon. Such a wait sleeps instead of spinning,
     * and data on a socket ends the sleep and makes the next poll check the sockets. */
    bool relaxed = handed_over_count;
    bool resting = polls && hf_progress_awaits_daemon() && !hf_state.threaded;
    bool light = resting || (polls && (relaxed || hf_sockets.established_count <= DIRECT_CONNECTIONS) &&
                             !hf_sockets.unsettled_count && !hf_is_oversubscribed());
    if (!light) {
        happened |= poll_events();
    } else if (!relaxed && !resting) {
        HF_LIST_EACH (connection, &hf_sockets.established, struct hf_connection, link)
            happened |= hf_connection_read(connection);
    }
    polls = light                                      ? polls - 1
            : relaxed && happened                      ? 0
            : relaxed && !hf_sockets.established_count ? POLLS_PER_EPOLL_FOR_DIALS
                                                       : POLLS_PER_EPOLL;
    atomic_store_explicit(&polls_until_epoll, polls, memory_order_relaxed);
    if (!hf_list_empty(&draining))
        happened |= poll_draining();
    HF_LIST_EACH (connection, &hf_sockets.closed, struct hf_connection, link) {
        hf_list_remove(&connection->link);
        hf_connection_free(connection);
    }
    idle_test_ns = is_test && !happened ? hf_now_ns() : 0;
    return happened;
}

static void drain(struct hf_peer *peer, bool node_lost)
{
    struct hf_route *route = peer->link;
    /* The peer may have connected, sent and died before this process took its connection from the listener. */
    hf_routes_adopt();
    if (!finish_drain(route, node_lost) && hf_list_empty(&route->draining))
        hf_list_append(&draining, &route->draining);
}

/* The epoll set that a wait sleeps on. It holds the sockets' epoll set, and the eventfd by which this node's processes
 * wake each other. The eventfd is not put in the sockets' set: it is edge-triggered, and another thread that polled the
 * sockets could consume the wake-up. */
static int sleep_fd = -1;

static void sleep_on_sockets(int timeout_ms)
{
    struct epoll_event events[3];
    if (epoll_wait(sleep_fd, events, HF_COUNT_OF(events), timeout_ms) != 1 || events[0].data.ptr != &sleep_fd)
        atomic_store_explicit(&polls_until_epoll, 0, memory_order_relaxed);
}

static struct hf_framing *framing_of(struct hf_peer *peer)
{
    return &((struct hf_route *)peer->link)->framing;
}

static int wake_on(int fd)
{
    return epoll_ctl(sleep_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN})
               ? hf_fail(MPI_ERR_OTHER, "cannot wait for peers: %m")
               : MPI_SUCCESS;
}

static void hand_over(struct hf_peer *peer, bool is_on_fabric)
{
    handed_over_count += is_on_fabric ? 1 : -1;
    hf_progress_thread_errand(&((struct hf_route *)peer->link)->errand, false);
}

static void hang_up(struct hf_peer *peer)
{
    hf_route_hang_up(peer->link);
}

static void flush_upgrade(struct hf_peer *peer)
{
    if (hf_sockets.upgrade)
        hf_sockets.upgrade->flush(peer);
}

void hf_tcp_upgrade_to(const struct hf_network_upgrade *upgrade)
{
    hf_sockets.upgrade = upgrade;
}

static uint64_t balance(const struct hf_peer *peer)
{
    const struct hf_route *route = peer->link;
    return route->framing.sent - route->framing.received;
}

static void forget(struct hf_peer *peer)
{
    struct hf_route *route = peer->link;
    hf_progress_thread_errand(&route->errand, false);
    hf_connection_free(route->sending);
    hf_connection_free(route->other);
    free(route);
}

static const struct hf_transport transport = {
    .push = push, .drain = drain, .flush = flush_upgrade, .balance = balance, .forget = forget};

const struct hf_base_network hf_tcp_network = {&transport, framing_of, hand_over, hang_up, wake_on};

void hf_tcp_attach(struct hf_peer *peer)
{
    struct hf_route *route = hf_allocate(sizeof *route);
    route->peer = peer;
    route->next_fd = -1;
    hf_list_init(&route->recent);
    hf_list_init(&route->draining);
    peer->transport = &transport;
    peer->link = route;
    peer->remote = true;
}

int hf_tcp_start(uint16_t *port)
{
    int doorbell = hf_state.doorbells[hf_state.mailbox_index % HF_DOORBELLS];
    HF_TRY(hf_digests_load());
    if (hf_state.welcome->encrypts)
        HF_TRY(hf_crypto_load());
    hf_list_init(&recently_used);
    handed_over_count = 0;
    if (!hf_settings.tcp_bbr)
        hf_tcp_avoid_bbr();
    if ((hf_sockets.epoll_fd = HF_OWN_FD(epoll_create1(EPOLL_CLOEXEC))) < 0 ||
        (sleep_fd = HF_OWN_FD(epoll_create1(EPOLL_CLOEXEC))) < 0 ||
        epoll_ctl(sleep_fd, EPOLL_CTL_ADD, hf_sockets.epoll_fd, &(struct epoll_event){.events = EPOLLIN}) ||
        epoll_ctl(sleep_fd, EPOLL_CTL_ADD, doorbell, &(struct epoll_event){EPOLLIN | EPOLLET, {.ptr = &sleep_fd}}))
        return hf_fail(MPI_ERR_OTHER, "cannot listen for peers: %m");
    HF_TRY(hf_listener_start(hf_sockets.epoll_fd, port));
    hf_routes_start();
    hf_peers_listen(on_peer_gone);
    hf_progress_add(&(struct hf_poller){.poll = poll_sockets});
    hf_progress_sleep_with(sleep_on_sockets);
    hf_progress_thread_watch(hf_sockets.epoll_fd);
    return MPI_SUCCESS;
}
