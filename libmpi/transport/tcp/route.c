#include "libmpi/transport/tcp/route.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "libmpi/client/connected.h"
#include "libmpi/client/peers.h"
#include "libmpi/client/proc_map.h"
#include "libmpi/transport/tcp/listener.h"
#include "libmpi/transport/tcp/wire.h"
#include "proto/base/crash_point.h"
#include "proto/base/descriptors.h"
#include "proto/wire/socket.h"

/* How many times to try connecting to a peer before reporting it unreachable. A few are enough: each attempt follows a
 * fresh answer from the peer's daemon, so a brief network partition cannot make them all fail. */
enum { DIAL_ATTEMPTS = 3 };

struct hf_sockets hf_sockets = {
    .epoll_fd = -1, .established = HF_LIST_INIT(hf_sockets.established), .closed = HF_LIST_INIT(hf_sockets.closed)};

static void watch(struct hf_connection *connection, int operation)
{
    bool writes = connection->awaits_room && connection->stage != HF_GREETED;
    uint32_t events = (connection->held ? 0 : EPOLLIN) | (writes ? EPOLLOUT : 0);
    epoll_ctl(hf_sockets.epoll_fd, operation, connection->fd, &(struct epoll_event){events, {.ptr = connection}});
}

void hf_connection_await_room(struct hf_connection *connection, bool wanted)
{
    if (wanted == connection->awaits_room)
        return;
    connection->awaits_room = wanted;
    hf_sockets.unsettled_count += wanted ? 1 : -1;
    watch(connection, EPOLL_CTL_MOD);
}

static struct hf_connection *add_connection(int fd, struct hf_route *route)
{
    struct hf_connection *connection = hf_allocate(sizeof *connection);
    *connection = (struct hf_connection){.fd = fd, .route = route};
    hf_list_init(&connection->link);
    watch(connection, EPOLL_CTL_ADD);
    return connection;
}

void hf_connection_close(struct hf_connection *connection)
{
    hf_connection_await_room(connection, false);
    /* Remove the socket from the epoll set explicitly. Closing it would not, since the daemon holds a duplicate. */
    watch(connection, EPOLL_CTL_DEL);
    close(connection->fd);
    connection->fd = -1;
    hf_sockets.established_count -= connection->stage == HF_ESTABLISHED;
    hf_list_remove(&connection->link);
    hf_list_append(&hf_sockets.closed, &connection->link);
    struct hf_route *route = connection->route;
    *(route->sending == connection ? &route->sending : &route->other) = NULL;
}

void hf_connection_free(struct hf_connection *connection)
{
    if (!connection)
        return;
    hf_cipher_free(connection->cipher);
    free(connection->challenge);
    free(connection);
}

void hf_route_locate(struct hf_route *route)
{
    route->locating = true;
    hf_daemon_locate(route->peer->proc);
}

/* An encrypted pair keeps both, since the end of file that ends the spare one could be forged. */
static bool has_two(const struct hf_route *route)
{
    return route->sending && !route->sending->cipher && route->sending->stage == HF_ESTABLISHED && route->other &&
           !route->peer->broken;
}

static void hold(struct hf_connection *connection, bool held)
{
    connection->held = held;
    watch(connection, EPOLL_CTL_MOD);
}

static void invite(struct hf_route *route)
{
    route->merging = true;
    hold(route->sending, true);
    hf_peer_post(route->peer, &(struct hf_frame){.kind = HF_FRAME_TCP_INVITATION}, NULL);
}

static void on_invitation(struct hf_peer *peer)
{
    if (peer->remote)
        ((struct hf_route *)peer->link)->invited = true;
}

void hf_route_accept_invitation(struct hf_route *route)
{
    if (!has_two(route) || !hf_list_empty(&route->peer->queue))
        return;
    struct hf_connection *spare = route->sending;
    route->invited = false;
    route->merging = true;
    route->sending = route->other;
    route->other = spare;
    shutdown(spare->fd, SHUT_WR);
}

/* Finishes reducing two connections with a peer to one: closes the spare (`route->other`), and resumes reading the one
 * that stays. If the spare ended with the error `cause`, bytes may have been lost, so this reports the connection to
 * the peer as broken instead of reading on. */
static void end_spare(struct hf_route *route, int cause)
{
    route->merging = false;
    shutdown(route->other->fd, SHUT_WR);
    hf_connection_close(route->other);
    if (cause)
        hf_peer_report_broken(route->peer, strerror(cause));
    else if (route->sending)
        hold(route->sending, false);
}

static void establish(struct hf_connection *connection)
{
    hf_sockets.established_count++;
    connection->stage = HF_ESTABLISHED;
    hf_list_append(&hf_sockets.established, &connection->link);
    hf_connection_await_room(connection, false);
    struct hf_route *route = connection->route;
    if (hf_sockets.upgrade)
        hf_sockets.upgrade->offer(route->peer);
    else if (has_two(route) && hf_proc_export(hf_state.proc) < hf_proc_export(route->peer->proc))
        invite(route);
    hf_peer_push(route->peer);
}

static void share_with_daemon(const struct hf_connection *connection)
{
    HF_CRASH_POINT("tcp.greeted");
    hf_daemon_share_connection(connection->route->peer->proc, connection->fd);
    HF_CRASH_POINT("tcp.entrusted");
}

static void dial_again(struct hf_route *route, int cause)
{
    route->failed_dials++;
    route->dial_error = cause;
    if (!route->peer->state)
        hf_route_locate(route);
}

static void dial(struct hf_route *route, const struct hf_peer_address *located)
{
    int fd = HF_OWN_FD(hf_tcp_dial(located->address, located->port));
    if (fd < 0) {
        dial_again(route, errno);
        return;
    }
    route->sending = add_connection(fd, route);
    hf_connection_await_room(route->sending, true);
}

static void on_located(uint32_t proc, const struct hf_peer_address *located)
{
    struct hf_route *route = hf_peer_of(proc)->link;
    route->locating = false;
    if (route->sending || route->peer->broken || route->peer->state)
        return;
    HF_CRASH_POINT("tcp.located");
    /* A connect times out both when a firewall drops it and when the peer's listen queue is full. A full queue is
     * temporary, so forget the failures so far if the queue overflowed during the last attempt. */
    if (route->dial_error == ETIMEDOUT && located->overflows != route->overflows)
        route->failed_dials = 0;
    route->overflows = located->overflows;
    if (route->failed_dials < DIAL_ATTEMPTS) {
        dial(route, located);
        return;
    }
    char text[160];
    snprintf(text, sizeof text, "cannot connect to %s port %u: %s", located->address, located->port,
             strerror(route->dial_error));
    hf_peer_report_broken(route->peer, text);
}

static void abandon_dial(struct hf_connection *connection, int cause)
{
    struct hf_route *route = connection->route;
    /* Reset the connection: close alone would leave it open, since the daemon holds a duplicate of the socket. */
    hf_tcp_reset(connection->fd);
    hf_connection_close(connection);
    route->sending = route->other;
    route->other = NULL;
    if (route->sending)
        hf_peer_push(route->peer);
    else
        dial_again(route, cause);
}

void hf_connection_greet(struct hf_connection *connection)
{
    uint32_t proc = connection->route->peer->proc;
    connection->challenge = hf_allocate(sizeof *connection->challenge);
    HF_CRASH_POINT("tcp.dialled");
    int cause = hf_tcp_dial_result(connection->fd);
    if (cause || !hf_challenge_greet(connection->challenge, connection->fd, hf_proc_export(hf_state.proc),
                                     hf_proc_export(proc), hf_secret_of(proc))) {
        abandon_dial(connection, cause ? cause : errno);
        return;
    }
    connection->stage = HF_GREETED;
    watch(connection, EPOLL_CTL_MOD);
    share_with_daemon(connection);
}

void hf_connection_read_welcome(struct hf_connection *connection)
{
    enum hf_challenge_result result = hf_challenge_continue(connection->challenge, connection->fd, 0);
    if (result == HF_CHALLENGE_FAILED)
        abandon_dial(connection, errno);
    if (result != HF_CHALLENGE_PASSED)
        return;
    connection->cipher = hf_challenge_cipher(connection->challenge);
    free(connection->challenge);
    connection->challenge = NULL;
    connection->route->failed_dials = 0;
    establish(connection);
}

static struct hf_route *route_from(uint32_t proc)
{
    if (!hf_is_foreign(proc) && (!hf_proc_exists(proc) || hf_mailbox_of(proc) >= 0))
        return NULL;
    struct hf_route *route = hf_peer_of(proc)->link;
    return (route->is_hanging_up ? route->next_fd >= 0 : !!route->other) || route->peer->state == HF_PEER_FAILED
               ? NULL
               : route;
}

static void adopt(struct hf_route *route, int fd, struct hf_cipher *cipher)
{
    struct hf_connection *connection = add_connection(fd, route);
    connection->cipher = cipher;
    *(route->sending || route->peer->broken ? &route->other : &route->sending) = connection;
    share_with_daemon(connection);
    establish(connection);
}

void hf_routes_adopt(void)
{
    struct hf_challenge passed;
    for (int fd; (fd = hf_listener_take(&passed)) >= 0;) {
        struct hf_route *route = route_from(hf_proc_import(passed.said.from));
        if (!route)
            close(fd);
        else if (route->is_hanging_up) /* which only a pair on a fabric does, and so none that encrypts */
            route->next_fd = fd;
        else
            adopt(route, fd, hf_challenge_cipher(&passed));
    }
}

void hf_route_hang_up(struct hf_route *route)
{
    struct hf_connection *connections[] = {route->sending, route->other};
    for (size_t i = 0; i < HF_COUNT_OF(connections); i++) {
        if (!connections[i])
            continue;
        route->is_hanging_up = true;
        hf_connection_await_room(connections[i], false);
        shutdown(connections[i]->fd, SHUT_WR);
    }
}

static void end_hanging_up(struct hf_connection *connection)
{
    struct hf_route *route = connection->route;
    hf_route_hang_up(route);
    hf_connection_close(connection);
    if (route->sending || route->other)
        return;
    int fd = route->next_fd;
    route->is_hanging_up = false;
    route->next_fd = -1;
    if (fd >= 0 && !hf_peer_is_dead(route->peer))
        adopt(route, fd, NULL);
    else if (fd >= 0)
        close(fd);
    hf_peer_push(route->peer);
}

bool hf_connection_read(struct hf_connection *connection)
{
    struct hf_route *route = connection->route;
    if (connection->held)
        return false;
    enum hf_wire_result result = hf_wire_read(connection->fd, connection->cipher, &route->framing, route->peer);
    if (result == HF_WIRE_BROKEN && !errno && (route->is_hanging_up || route->framing.detour)) {
        end_hanging_up(connection);
    } else if (result == HF_WIRE_BROKEN && route->merging && connection == route->other) {
        end_spare(route, errno);
    } else if (result == HF_WIRE_BROKEN) {
        hf_peer_report_broken(route->peer, errno == EBADMSG ? "what arrived had been changed on its way"
                                           : errno          ? strerror(errno)
                                                            : "the connection was closed");
        hf_connection_close(connection);
    }
    return result != HF_WIRE_IDLE;
}

void hf_connection_check_held(struct hf_connection *connection)
{
    struct hf_route *route = connection->route;
    while (route->other && hf_connection_read(route->other))
        continue;
    if (connection->held) {
        hf_peer_report_broken(route->peer, "the connection was reset");
        hf_connection_close(connection);
    }
}

void hf_routes_start(void)
{
    /* A restored process starts again, without its connections. */
    hf_list_init(&hf_sockets.established);
    hf_sockets.established_count = hf_sockets.unsettled_count = 0;
    hf_daemon_on_located(on_located);
    hf_frame_handlers[HF_FRAME_TCP_INVITATION].end = on_invitation;
}
