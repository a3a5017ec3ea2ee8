#include "daemon/net/network.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/daemon.h"
#include "daemon/base/resources.h"
#include "daemon/net/complaints.h"
#include "daemon/net/link.h"
#include "daemon/protocol/channel.h"
#include "proto/base/crash_point.h"

enum {
    /* How many times to reconnect after a link closes, to find out whether the peer is dead: a refused connection shows
     * that it is. One try is too few, since a dying daemon's listener may outlast its links and still accept a
     * connection. */
    PROBES_AFTER_CLOSE = 8,
    STRANGER_LIMIT = 1024,
    SHORTEST_HANDSHAKE_LIMIT_MS = 2000,
    IDLE_BUFFER_BYTES = 32 * HF_KIB,
    BACKLOG_LIMIT = 64 * HF_MIB,
};

struct peer {
    Hf__Member *member;
    struct hf_list links, unflushed;
    struct hf_buffer packets;
    char address[INET6_ADDRSTRLEN]; /* the address at which the peer was last reached */
    int probes_left;                /* reconnections left, after an established link has closed */
    int last_cause;
    bool has_lost_link; /* and perhaps packets with it */
    uint64_t next_dial_ms, used_ms;
};

static struct hf_map peers;
static struct hf_list strangers = HF_LIST_INIT(strangers), unflushed = HF_LIST_INIT(unflushed);
static size_t stranger_count;
static uv_poll_t listener;
static const struct hf_network_greeter *greeter;
static const struct hf_link_handler handler;

static struct peer *peer_for(const Hf__Member *member)
{
    struct peer *peer = hf_map_get(&peers, member->id);
    if (!peer) {
        peer = hf_allocate(sizeof *peer);
        peer->member = hf_message_copy(member);
        snprintf(peer->address, sizeof peer->address, "%s", member->bound_address);
        hf_list_init(&peer->links);
        hf_list_init(&peer->unflushed);
        hf_map_put(&peers, member->id, peer);
    }
    return peer;
}

static struct hf_link *link_to(const struct peer *peer)
{
    HF_LIST_EACH (link, &peer->links, struct hf_link, siblings)
        if (link->stage == HF_LINK_UP)
            return link;
    return NULL;
}

static void close_link(struct hf_link *link)
{
    stranger_count -= !link->owner;
    hf_link_close(link);
}

static void dial_address(struct peer *peer, const char *address)
{
    int fd = hf_tcp_dial(address, (uint16_t)peer->member->port);
    struct hf_link *link = fd < 0 ? NULL : hf_link_open(fd, address, &handler, peer);
    if (link)
        hf_list_append(&peer->links, &link->siblings);
    else
        peer->last_cause = errno;
}

/* Whether a peer's address is also one of this node's, as a container bridge's can be. Dialling such an address would
 * reach this node, not the peer. */
static bool is_own_address(const char *address)
{
    for (size_t i = 0; i < hf_daemon.self->n_addresses; i++)
        if (!strcmp(hf_daemon.self->addresses[i], address))
            return true;
    return false;
}

static void dial(struct peer *peer)
{
    peer->next_dial_ms = hf_now_ms() + hf_cluster_tick_ms(hf_daemon.cluster) / 2;
    if (*peer->address || peer->member->network == hf_daemon.self->network) {
        dial_address(peer, *peer->address ? peer->address : "127.0.0.1");
        return;
    }
    peer->last_cause = peer->last_cause ? peer->last_cause : EHOSTUNREACH;
    for (size_t i = 0; i < peer->member->n_addresses; i++)
        if (!is_own_address(peer->member->addresses[i]))
            dial_address(peer, peer->member->addresses[i]);
}

static void schedule_flush(struct peer *peer)
{
    if (hf_list_empty(&peer->unflushed))
        hf_list_append(&unflushed, &peer->unflushed);
}

static void on_broken(struct hf_link *link, int cause)
{
    struct peer *peer = link->owner;
    bool was_up = link->stage == HF_LINK_UP;
    if (cause == EPROTO)
        hf_complain(link, link->offence);
    else if (cause == ETIMEDOUT && !link->dialled && !peer)
        hf_complain(link, "stalled before it had said who it is");
    if (!peer && link->dialled)
        greeter->answered(link->address, link->called_port, NULL, cause);
    close_link(link);
    if (!peer)
        return;
    peer->last_cause = cause;
    peer->has_lost_link |= was_up;
    if (link_to(peer))
        return;
    /* If the peer closed the link, it may have died, so dial it again to see whether its port refuses connections.
     * Other errors, such as a timeout, do not suggest a death. */
    if (cause == ECONNRESET || cause == EPIPE)
        peer->probes_left = was_up ? PROBES_AFTER_CLOSE : peer->probes_left;
    else if (cause != ECONNREFUSED)
        peer->probes_left = 0;
    if (cause == ECONNREFUSED && *peer->address) {
        hf_cluster_refused(hf_daemon_cluster(), peer->member->id, peer->probes_left);
        peer->probes_left = 0;
    }
    if (!hf_list_empty(&peer->links))
        return;
    hf_buffer_clear(&peer->packets);
    if (peer->probes_left && --peer->probes_left)
        dial(peer);
}

static void on_greeted(struct hf_link *link, const Hf__Member *member)
{
    struct peer *peer = link->owner;
    if (peer && peer->member->id != member->id) {
        /* A different daemon answered at the peer's port, so the peer is gone. Treat that as a refused connection. */
        link->stage = HF_LINK_GREETING;
        on_broken(link, ECONNREFUSED);
        return;
    }
    if (member->id == hf_daemon.self->id) {
        if (link->dialled)
            greeter->answered(link->address, link->called_port, member, 0);
        close_link(link);
        return;
    }
    if (!peer) {
        stranger_count--;
        link->owner = peer = peer_for(member);
    }
    /* Put the new link first in the list, so that packets are sent on it. A peer reconnects only when it has given up
     * on its older links. */
    hf_list_remove(&link->siblings);
    bool replaces_link = link_to(peer);
    HF_LIST_EACH (other, &peer->links, struct hf_link, siblings)
        if (other->dialled && other->stage != HF_LINK_UP && link->dialled)
            close_link(other);
    hf_list_append(peer->links.next, &link->siblings);
    if (link->dialled || !*peer->address)
        strcpy(peer->address, link->address);
    peer->probes_left = peer->last_cause = 0;
    peer->used_ms = hf_now_ms();
    schedule_flush(peer);
    /* Waiting for the retransmission timer would stall the ranks at each upgrade. A peer that has lost a link may dial
     * again before this daemon has seen the old one close. */
    if (peer->has_lost_link || replaces_link)
        hf_channel_resend(hf_daemon_cluster(), member->id);
    peer->has_lost_link = false;
    if (link->called_port)
        greeter->answered(link->address, link->called_port, member, 0);
}

static void on_received(struct hf_link *link, const Hf__Packet *packet)
{
    const struct peer *peer = link->owner;
    if (!packet->introduction)
        hf_cluster_receive(hf_daemon_cluster(), peer->member->id, packet);
    else if (greeter && packet->introduction->last)
        greeter->introduced(peer->member, packet->introduction);
}

static const struct hf_link_handler handler = {on_greeted, on_received, on_broken};

static size_t stranger_limit(void)
{
    return HF_MIN(hf_memory_bound(STRANGER_LIMIT), hf_descriptor_limit() / 16 + 1);
}

static void on_connection(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    int fd, listening;
    uv_fileno((uv_handle_t *)poll, &listening);
    while ((fd = hf_tcp_accept(listening)) >= 0) {
        if (stranger_count >= stranger_limit())
            close_link(HF_CONTAINER(strangers.next, struct hf_link, siblings));
        struct hf_link *link = hf_link_open(fd, NULL, &handler, NULL);
        if (link) {
            hf_list_append(&strangers, &link->siblings);
            stranger_count++;
        }
    }
    /* Out of descriptors: stop listening until the next tick, or the loop would spin. */
    if (errno == EMFILE || errno == ENFILE)
        uv_poll_stop(poll);
}

void hf_network_set_greeter(const struct hf_network_greeter *given)
{
    greeter = given;
}

void hf_network_call(const char *address, uint16_t port)
{
    HF_LIST_EACH (link, &strangers, struct hf_link, siblings)
        if (link->called_port == port && !strcmp(link->address, address))
            return;
    int fd = hf_tcp_dial(address, port);
    struct hf_link *link = fd < 0 ? NULL : hf_link_open(fd, address, &handler, NULL);
    if (!link) {
        greeter->answered(address, port, NULL, errno);
        return;
    }
    link->called_port = port;
    hf_list_append(&strangers, &link->siblings);
    stranger_count++;
}

void hf_network_meet(const Hf__Member *member)
{
    peer_for(member)->used_ms = hf_now_ms();
}

static void serve(int fd)
{
    uv_poll_init(hf_daemon.loop, &listener, fd);
    uv_poll_start(&listener, UV_READABLE, on_connection);
}

bool hf_network_start(const char *address)
{
    uint16_t port = (uint16_t)hf_daemon.self->port;
    int fd = port ? hf_tcp_listen(address, &port) : hf_tcp_listen_within(address, hf_daemon.ports, &port);
    if (fd < 0)
        return false;
    hf_daemon.self->port = port;
    serve(fd);
    return true;
}

void hf_network_transmit(uint64_t to, const Hf__Packet *packet, bool repeat)
{
    const Hf__Member *member = hf_cluster_member(hf_daemon.cluster, to);
    struct peer *peer = member ? peer_for(member) : hf_map_get(&peers, to);
    if (!peer)
        return;
    const struct hf_link *link = link_to(peer);
    peer->used_ms = hf_now_ms();
    if (hf_list_empty(&peer->links) && peer->used_ms >= peer->next_dial_ms)
        dial(peer);
    size_t backlog = link ? link->output.size : peer->packets.size;
    if (hf_list_empty(&peer->links) || (repeat && backlog) || backlog > BACKLOG_LIMIT)
        return;
    hf_message_frame(&peer->packets, packet);
    schedule_flush(peer);
}

void hf_network_flush(void)
{
    HF_LIST_EACH (peer, &unflushed, struct peer, unflushed) {
        struct hf_link *link = link_to(peer);
        if (link)
            hf_link_write(link, &peer->packets);
        HF_CRASH_POINT("link.written");
        hf_list_remove(&peer->unflushed);
    }
}

static void hang_up(struct peer *peer)
{
    HF_LIST_EACH (link, &peer->links, struct hf_link, siblings)
        close_link(link);
    hf_buffer_clear(&peer->packets);
    peer->probes_left = 0;
    peer->next_dial_ms = 0;
}

static void expire_handshakes(struct hf_list *links, uint64_t now_ms)
{
    uint64_t limit_ms = HF_MAX(hf_daemon.cluster->settings.node_timeout_ms, SHORTEST_HANDSHAKE_LIMIT_MS);
    /* Time out a TCP connect sooner than a handshake. The kernel resends a SYN only after a second, so a fresh connect
     * gets through sooner once the network is repaired. */
    uint64_t dial_limit_ms = HF_MIN(limit_ms / 4, 500);
    struct hf_link *expired = NULL;
    HF_LIST_EACH (link, links, struct hf_link, siblings) {
        /* The connect may have succeeded while this daemon had no core. */
        bool is_connecting = link->stage == HF_LINK_CONNECTING && !hf_fd_is_ready(link->fd, POLLOUT, 0);
        if (link->stage != HF_LINK_UP && now_ms - link->opened_ms > (is_connecting ? dial_limit_ms : limit_ms))
            expired = link;
    }
    if (expired) {
        on_broken(expired, ETIMEDOUT);
        expire_handshakes(links, hf_now_ms());
    }
}

static void shrink(struct hf_buffer *buffer)
{
    if (!buffer->size && buffer->capacity > IDLE_BUFFER_BYTES)
        hf_buffer_clear(buffer);
}

/* Frees large empty buffers, so that a burst does not cost memory for as long as the link lasts. */
static void shrink_buffers(struct peer *peer)
{
    shrink(&peer->packets);
    HF_LIST_EACH (link, &peer->links, struct hf_link, siblings) {
        shrink(&link->input);
        shrink(&link->output);
    }
}

void hf_network_tick(void)
{
    if (!hf_daemon.self->port)
        return;
    if (!uv_is_active((uv_handle_t *)&listener))
        uv_poll_start(&listener, UV_READABLE, on_connection);
    expire_handshakes(&strangers, hf_now_ms());
    struct peer *stale = NULL;
    HF_MAP_EACH (peer, &peers, struct peer) {
        expire_handshakes(&peer->links, hf_now_ms());
        shrink_buffers(peer);
        /* Close a stalled link. TCP's retransmissions back off, so a new link gets through sooner after a network
         * fault. */
        struct hf_link *link = link_to(peer);
        if (link && hf_link_is_stalled(link, hf_daemon.cluster->settings.node_timeout_ms / 3))
            hang_up(peer);
        if (!hf_cluster_member(hf_daemon.cluster, peer->member->id) &&
            hf_now_ms() - peer->used_ms > 2 * hf_daemon.cluster->settings.node_timeout_ms)
            stale = peer;
    }
    if (stale) {
        HF_LIST_EACH (link, &stale->links, struct hf_link, siblings)
            if (link->input.size)
                hf_complain(link, "stalled in the middle of a frame");
        hang_up(stale);
        hf_map_remove(&peers, stale->member->id);
        hf_list_remove(&stale->unflushed);
        hf_message_free(stale->member);
        free(stale);
    }
}

const char *hf_network_address_of(uint64_t node)
{
    const struct peer *peer = hf_map_get(&peers, node);
    return peer && *peer->address ? peer->address : NULL;
}

char *hf_network_trouble(void)
{
    HF_MAP_EACH (peer, &peers, struct peer)
        if (!link_to(peer) && peer->last_cause)
            return hf_format("%s cannot reach %s at port %u: %s", hf_daemon.self->name, peer->member->name,
                             peer->member->port, strerror(peer->last_cause));
    return NULL;
}

void hf_network_serialize(struct hf_archive *archive)
{
    int listening = hf_poll_fd(&listener);
    HF_ARCHIVE_FD(archive, listening);
    if (hf_archive_resumes(archive))
        serve(listening);
    HF_ARCHIVE_MAP (archive, peer, peers, struct peer) {
        bool is_linked = peer->member && link_to(peer);
        HF_ARCHIVE(archive, is_linked, peer->used_ms);
        HF_ARCHIVE_MESSAGE(archive, peer->member, member);
        HF_ARCHIVE_RAW(archive, peer->address);
        if (!hf_archive_resumes(archive))
            continue;
        hf_list_init(&peer->links);
        hf_list_init(&peer->unflushed);
        peer->has_lost_link = true;
        /* A peer that has died meanwhile is noticed as if its link had closed. */
        peer->probes_left = is_linked ? PROBES_AFTER_CLOSE : 0;
        if (is_linked)
            dial(peer);
    }
}
