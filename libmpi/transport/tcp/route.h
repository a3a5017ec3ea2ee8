/* The TCP connections to a peer. A process sends to a peer on the first connection that it has with it, whoever
 * dialled. If both dial at once, each connection carries one direction at first, so no send waits for the race to be
 * settled.
 *
 * With two connections, TCP's acknowledgements cannot ride with replies, which costs a packet for each message. So the
 * process with the lower id invites the other to its connection, and does not read from it until the other has closed
 * the spare one, which it does between two frames.
 *
 * A broken connection is never resumed, and never taken for a death. It is reported, and the daemons either declare one
 * end failed or answer that the peer has finalized. */
#pragma once

#include "libmpi/transport/handover.h"

struct hf_connection {
    struct hf_list link; /* in one of the lists of hf_sockets, once it is established */
    int fd;
    enum { HF_DIALLING, HF_GREETED, HF_ESTABLISHED } stage; /* see listener.h */
    bool awaits_room;                                       /* waits for EPOLLOUT, or is not yet established */
    bool held; /* not read until the route's other connection has ended, to keep the order */
    struct hf_route *route;
};

struct hf_route {
    struct hf_peer *peer;
    struct hf_connection *sending, *other;
    struct hf_framing framing;
    bool locating, invited, merging;
    bool errand; /* the progress thread was asked to finish its sends */
    int failed_dials, dial_error;
    uint32_t overflows;                /* overflows of the peer's listen queue, before the last dial */
    unsigned recent_sends, last_burst; /* short sends since the last poll, and in the burst before */
    unsigned sends_at_once;            /* how many short sends are written at once before batching starts */
    struct hf_list recent;             /* in tcp.c's `recently_used` list */
    struct hf_list draining;           /* in tcp.c's `draining` list */
    uint64_t drain_until_ms;
};

struct hf_sockets {
    int epoll_fd;
    /* Closed connections are freed between polls, since an event may still name them. */
    struct hf_list established, closed;
    size_t established_count, unsettled_count; /* unsettled connections are those with `awaits_room` set */
    const struct hf_network_upgrade *upgrade;  /* NULL if streams stay on TCP */
};

extern struct hf_sockets hf_sockets __attribute__((visibility("hidden")));

void hf_routes_start(void);

/* Takes over the connections that the listener has welcomed. */
void hf_routes_adopt(void);

/* Asks the daemons where the peer listens, and then dials. */
void hf_route_locate(struct hf_route *route);

/* Switches an invited route to the peer's connection, and shuts its own down. Does nothing while frames are queued. */
void hf_route_accept_invitation(struct hf_route *route);

void hf_connection_greet(struct hf_connection *connection);
void hf_connection_read_welcome(struct hf_connection *connection);
void hf_connection_await_room(struct hf_connection *connection, bool wanted);

/* Reads once. Returns whether anything happened. */
bool hf_connection_read(struct hf_connection *connection);

/* Handles an error on a `held` connection. Its data is still read if the route's other connection has ended. */
void hf_connection_check_held(struct hf_connection *connection);
void hf_connection_close(struct hf_connection *connection);
