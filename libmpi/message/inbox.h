/* An inbox has the posted receives and unexpected messages of one context. It may exist before its communicator does,
 * since a peer can finish creating the communicator first and send on it at once. */
#pragma once

#include "libmpi/base/profile.h"
#include "libmpi/base/settings.h"
#include "libmpi/base/statistics.h"
#include "libmpi/message/match.h"
#include "libmpi/transport/peer.h"

struct hf_inbox {
    uint64_t context;
    bool revoked;
    void *owner; /* the hf_object that uses the context; NULL until the inbox is opened */
    struct hf_match_queue receives, messages;
    /* These are used only by a context for collectives. After a process failure, the collectives with sequence numbers
     * from `given_up_from` on must fail (UINT64_MAX if none must). `spared_runs` lists, for each persistent collective,
     * the last start that is still allowed to finish. */
    uint64_t given_up_from, *spared_runs;
    size_t spared_count;
};

enum { HF_ARRIVAL_LEAST_DATA = 24 };

/* An unexpected message. `data` holds the payload of an eager message. For a rendezvous it holds the location of the
 * sender's buffer, for a single-copy transfer (pull.h). */
struct hf_arrival {
    struct hf_match_entry entry;
    union {
        struct hf_peer *peer;
        struct hf_arrival *next_spare;
    };
    struct hf_frame frame;
    char data[];
};

extern struct hf_inbox *hf_latest_inbox __attribute__((visibility("hidden")));
struct hf_inbox *hf_inbox_look_up(uint64_t context);

/* Returns the context's inbox, and creates it if need be. Returns NULL if the inbox was closed after a revoke or a
 * failed collective. */
static inline struct hf_inbox *hf_inbox_for(uint64_t context)
{
    return HF_LIKELY(hf_latest_inbox && hf_latest_inbox->context == context) ? hf_latest_inbox
                                                                             : hf_inbox_look_up(context);
}

struct hf_inbox *hf_inbox_open(uint64_t context, void *owner);

/* Frees the inbox and drops its unexpected messages. It must have no posted receives left. */
void hf_inbox_close(struct hf_inbox *inbox);

/* Marks the context revoked, and drops its unexpected messages. Returns its inbox, or NULL if no communicator here has
 * opened the context. */
struct hf_inbox *hf_inbox_mark_revoked(uint64_t context);

/* Calls `visit` on each inbox that has a posted receive or an unexpected message. */
void hf_inboxes_visit(void (*visit)(struct hf_inbox *inbox, void *argument), void *argument);

/* Allocates an unexpected message, with room for the frame's payload. */
struct hf_arrival *hf_arrival_new(struct hf_peer *peer, const struct hf_frame *frame);

/* Frees an unexpected message that is not in a queue. An eager one then no longer counts against its sender's
 * flow-control limit (hf_eager_window). */
void hf_arrival_free(struct hf_arrival *arrival);

/* A flag of a clear-to-send (CLEAR) frame: the message was not received, and never will be. */
enum { HF_CLEAR_UNRECEIVED = 1 };

/* Discards an unexpected message. If its sender is waiting for a match, tells the sender that the message will never be
 * received, so that the send completes. */
void hf_arrival_turn_down(struct hf_arrival *arrival);

/* Flow control: the limit on eager bytes, envelopes included, that one peer has not yet acknowledged. A receiver
 * acknowledges bytes ("returns credit") once it has consumed them. Beyond the limit, sends use the rendezvous
 * protocol. */
extern uint64_t hf_eager_window __attribute__((visibility("hidden")));

enum { HF_ENVELOPE_COST = 128, HF_CREDIT_BATCH = 256 * HF_KIB };

static inline bool hf_may_send_eagerly(const struct hf_peer *peer, size_t size)
{
    int limit = peer->remote ? hf_settings.network_eager_limit : hf_settings.eager_limit;
    return size <= (size_t)limit && peer->eager_unreturned < hf_eager_window;
}

static inline void hf_credit_take(struct hf_peer *peer, size_t size)
{
    hf_statistics.sent.eager_messages++;
    hf_profile_message(peer->proc, size);
    peer->eager_unreturned += size + HF_ENVELOPE_COST;
}

void hf_credit_send(struct hf_peer *peer);

static inline void hf_credit_return(struct hf_peer *peer, size_t size)
{
    hf_statistics.received.eager_messages++;
    peer->eager_owed += size + HF_ENVELOPE_COST;
    if (HF_UNLIKELY(peer->eager_owed >= HF_CREDIT_BATCH))
        hf_credit_send(peer);
}
