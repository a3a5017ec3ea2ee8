/* One TLS connection to another daemon: the handshake, a hello each way, and then packets. */
#pragma once

#include <uv.h>

#include "peer.pb-c.h"
#include "proto/base/buffer.h"
#include "proto/base/list.h"
#include "proto/wire/socket.h"

struct hf_link;

/* The link's owner may close the link in any of these callbacks. */
struct hf_link_handler {
    void (*greeted)(struct hf_link *link, const Hf__Member *peer);
    void (*received)(struct hf_link *link, const Hf__Packet *packet);
    /* Called when the link has failed, with an errno as `cause`. The owner must close the link. */
    void (*broken)(struct hf_link *link, int cause);
};

struct hf_link {
    struct hf_list siblings; /* for the owner's use */
    void *owner;
    bool dialled;
    enum { HF_LINK_CONNECTING, HF_LINK_SECURING, HF_LINK_GREETING, HF_LINK_UP, HF_LINK_CLOSED } stage;
    uint64_t opened_ms;
    char address[INET6_ADDRSTRLEN];
    uint16_t called_port; /* for the owner's use */
    char offence[96];     /* what the other end did, if the link broke with EPROTO */

    const struct hf_link_handler *handler;
    int fd, events;
    uint64_t unanswered_since_ms; /* time of the first write since the last read, or 0 */
    uv_poll_t poll;
    struct ssl_st *ssl;
    struct hf_buffer input, output;
};

/* Starts a link on the socket `fd`, and takes ownership of `fd`. `dialled_address` is the address being connected to,
 * or NULL for an accepted socket. Returns NULL if `fd` cannot be used. */
struct hf_link *hf_link_open(int fd, const char *dialled_address, const struct hf_link_handler *handler, void *owner);

/* Moves the bytes in `packets` to an established link's output buffer, and writes as much as it can without blocking.
 * It never calls the link's handler. */
void hf_link_write(struct hf_link *link, struct hf_buffer *packets);

/* Whether the peer's TCP has acknowledged nothing for `limit_ms`, in spite of retransmissions. */
bool hf_link_is_stalled(struct hf_link *link, uint64_t limit_ms);

void hf_link_close(struct hf_link *link);

/* Whether this program can talk to a daemon that speaks these versions of the protocol. */
bool hf_link_shares_version(uint32_t newest, uint32_t oldest);
/* Sets the member's versions to this program's. */
void hf_link_describe_program(Hf__Member *self);
