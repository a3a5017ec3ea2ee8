/* A route holds the TCP connections to one peer. A process sends to the peer on the first connection that it has with
 * that peer, whichever of them dialled. If both dial at once, there are two connections. Each then carries one
 * direction at first, so that no send waits for the race to be settled.
 *
 * With two connections, TCP cannot piggyback its acknowledgements on replies, which costs a packet for each message. So
 * the process with the lower id sends an invitation frame, which asks the peer to send on the inviter's connection too.
 * The peer switches at a frame boundary, and closes the spare connection. To keep the frames in order, the inviter does
 * not read its own connection until the spare one has closed.
 *
 * A broken connection is never resumed, and is never taken as proof that the peer is dead. It is reported to the
 * daemons, which either declare one of the two processes failed or answer that the peer has finalized. */
#pragma once

#include "libmpi/transport/handover.h"

struct hf_connection {
    struct hf_list link; /* in one of the lists of hf_sockets, once it is established */
    int fd;
    enum { HF_DIALLING, HF_GREETED, HF_ESTABLISHED } stage; /* the stages of the handshake in listener.h */
    bool awaits_room;                                       /* waits for EPOLLOUT, or is not yet established */
    bool held; /* if set, it is not read until the route's other connection has closed, to keep frames in order */
    struct hf_route *route;
};

struct hf_route {
    struct hf_peer *peer;
    struct hf_connection *sending, *other;
    struct hf_framing framing;
    bool locating, invited, merging;
    bool errand; /* the progress thread was asked to finish the sends to this peer */
    int failed_dials, dial_error;
    uint32_t overflows;                /* how often the peer's listen queue had overflowed before the last dial */
    unsigned recent_sends, last_burst; /* short sends since the last poll, and in the previous such burst */
    unsigned sends_at_once;            /* how many short sends are written at once before batching starts */
    struct hf_list recent;             /* in tcp.c's list of routes with short sends since the last poll */
    struct hf_list draining;           /* in tcp.c's list of dead peers whose last data is still being read */
    uint64_t drain_until_ms;
};

struct hf_sockets {
    int epoll_fd;
    /* A closed connection stays in `closed` until the end of a poll, since an epoll event may still point to it. */
    struct hf_list established, closed;
    size_t established_count, unsettled_count; /* unsettled: still connecting, or waiting for room to write */
    const struct hf_network_upgrade *upgrade;  /* NULL if streams stay on TCP */
};

extern struct hf_sockets hf_sockets __attribute__((visibility("hidden")));

void hf_routes_start(void);

/* Adds each connection that the listener has accepted to the route of the peer that dialled it. */
void hf_routes_adopt(void);

/* Asks the daemons where the peer listens, and then dials. */
void hf_route_locate(struct hf_route *route);

/* Answers the peer's invitation: starts sending on the connection that the peer sends on, and shuts down the one used
 * so far. Does nothing while frames are queued. */
void hf_route_accept_invitation(struct hf_route *route);

void hf_connection_greet(struct hf_connection *connection);
void hf_connection_read_welcome(struct hf_connection *connection);
void hf_connection_await_room(struct hf_connection *connection, bool wanted);

/* Reads from the connection once, and delivers what came. Returns whether there was data, a close or an error. */
bool hf_connection_read(struct hf_connection *connection);

/* Handles an error or hang-up on a connection that is not being read until the route's other connection closes
 * (`held`). First reads that other one. If it has closed, `connection` can now be read as usual. If not, `connection`
 * is closed and reported as broken. */
void hf_connection_check_held(struct hf_connection *connection);
void hf_connection_close(struct hf_connection *connection);
