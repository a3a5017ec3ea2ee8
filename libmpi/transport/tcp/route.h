/* A route holds the TCP connections to one peer. A process sends on the first connection that it has with the peer,
 * whichever side connected ("dialled"). If both dial at once, there are two connections. Each connection then carries
 * one direction at first, so that no send waits for the two sides to agree on one.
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
#include "libmpi/transport/tcp/challenge.h"

struct hf_connection {
    struct hf_list link; /* in hf_sockets.established or hf_sockets.closed; in no list before that */
    int fd;
    /* A connection first connects, then waits for the peer to welcome it, and then carries frames. */
    enum { HF_DIALLING, HF_GREETED, HF_ESTABLISHED } stage;
    bool awaits_room; /* cannot be written to yet: it is full, or not established */
    bool held; /* if set, it is not read until the route's other connection has closed, to keep frames in order */
    struct hf_route *route;
    struct hf_challenge *challenge; /* only while HF_GREETED */
    struct hf_cipher *cipher;       /* NULL if it is not encrypted */
};

struct hf_route {
    struct hf_peer *peer;
    struct hf_connection *sending, *other;
    struct hf_framing framing;
    bool locating, invited, merging;
    /* The connections are closing, since a fabric has taken over. Until they have, nothing is sent, and a connection
     * that the peer has made since waits in `next_fd`. */
    bool is_hanging_up;
    int next_fd;
    bool errand; /* the progress thread was asked to finish the sends to this peer */
    int failed_dials, dial_error;
    uint32_t overflows;                /* the overflow count of the peer's listen queue before the last dial */
    unsigned recent_sends, last_burst; /* counts of short sends: since the last poll, and in the burst before it */
    unsigned sends_at_once;            /* how many short sends are written at once before batching starts */
    struct hf_list recent;             /* in tcp.c's list of routes with short sends since the last poll */
    struct hf_list draining;           /* in tcp.c's list of dead peers whose last data is still being read */
    uint64_t drain_until_ms;
};

struct hf_sockets {
    int epoll_fd;
    /* A closed connection stays in `closed` until the end of a poll, since an epoll event may still point to it. */
    struct hf_list established, closed;
    /* `unsettled_count` counts the connections that are still connecting, or waiting for room to write. */
    size_t established_count, unsettled_count;
    const struct hf_network_upgrade *upgrade; /* a faster network to move the traffic to (a fabric), or NULL */
};

extern struct hf_sockets hf_sockets __attribute__((visibility("hidden")));

void hf_routes_start(void);

/* Adds each connection that the listener has accepted to the route of the peer that dialled it. */
void hf_routes_adopt(void);

/* Asks the daemons for the peer's address and port. The connection is started when the answer arrives. */
void hf_route_locate(struct hf_route *route);

/* Answers the peer's request to share one connection: starts sending on the connection that the peer sends on, and
 * shuts down the one used so far. Does nothing while frames are queued, so that no frame is split between the two. */
void hf_route_accept_invitation(struct hf_route *route);

/* Begins to close the connections, without loss. The peer follows when it reads the end of file. */
void hf_route_hang_up(struct hf_route *route);

void hf_connection_free(struct hf_connection *connection);
void hf_connection_greet(struct hf_connection *connection);
void hf_connection_read_welcome(struct hf_connection *connection);
void hf_connection_await_room(struct hf_connection *connection, bool wanted);

/* Reads from the connection once, and delivers what came. Returns whether there was data, a close or an error. */
bool hf_connection_read(struct hf_connection *connection);

/* Handles an error or hang-up on `connection`, whose reading is paused (`held`) until the route's other connection
 * closes. Reads the other connection first. If that one has closed, reading of `connection` resumes. If not,
 * `connection` is closed and reported as broken. */
void hf_connection_check_held(struct hf_connection *connection);
void hf_connection_close(struct hf_connection *connection);
