/* Sends and receives on a context, for point-to-point calls and collectives alike.
 *
 * A short message goes in one EAGER frame. A long one, or any once the peer's window is full, sends READY, waits for
 * CLEAR, and follows with DATA frames. A synchronous send waits for CLEAR either way. Every transfer ends when its
 * peer fails or its context is revoked, and nothing touches its buffer after it has ended. */
#pragma once

#include "libmpi/base/request.h"
#include "libmpi/message/inbox.h"

enum hf_transfer_stage {
    HF_TRANSFER_IDLE,
    HF_TRANSFER_POSTED,    /* a receive in its inbox */
    HF_TRANSFER_RECEIVING, /* matched, and its data is coming */
    HF_TRANSFER_SENDING,
};

struct hf_transfer {
    struct hf_request request;
    /* The caller sets these four, and `entry.source` and `entry.tag`: the envelope to send, or to accept. */
    struct hf_cursor data;
    struct hf_inbox *inbox;
    struct hf_peer *peer; /* NULL for any source, until a message is matched */
    struct hf_match_entry entry;

    enum hf_transfer_stage stage;
    bool queued; /* `outgoing` is in its peer's queue */
    bool truncated;
    bool recalled; /* a send that the user has asked to cancel */
    bool errand;   /* a long send that awaits its CLEAR, for which the progress thread is needed */
    uint32_t cookie;
    uint64_t bytes_left;
    _Atomic uint64_t pull_token;
    uint64_t trial_began_ns; /* of a long receive that is being timed */
    struct hf_list in_flight;
    struct hf_outgoing outgoing;
};

enum hf_send_flags {
    HF_SEND_SYNCHRONOUS = 1,
    HF_SEND_MAY_WAIT = 2, /* the caller will poll later, so the frame may be held back and batched */
    HF_SEND_NOT_EAGERLY = 4,
    HF_SEND_IN_BACKGROUND = 8, /* the call returns without waiting for the send; MAY_WAIT implies this */
};

void hf_transfers_start(void);

/* Each may complete the request before it returns. */
void hf_transfer_send(struct hf_transfer *transfer, enum hf_send_flags flags);
void hf_transfer_receive(struct hf_transfer *transfer);

/* Receives a message that was taken out of its queue earlier, and frees it. */
void hf_transfer_accept(struct hf_transfer *transfer, struct hf_arrival *arrival);

/* Completes a transfer now, at whatever stage. The other end is not told, so it must end for a reason of its own. */
void hf_transfer_abort(struct hf_transfer *transfer, int error);

/* Cancels the transfer if it is not matched. A send whose envelope has left must ask its receiver, and so ends later.
 */
void hf_transfer_cancel(struct hf_transfer *transfer);

/* Ends every transfer on the context with MPIX_ERR_REVOKED, and every later one. Returns a new reference to its inbox's
 * owner, or NULL. */
void *hf_context_revoke(uint64_t context);

/* For finalizing: waits for the transfers whose requests were freed. From then until `hf_transfers_reopen`, unmatched
 * messages are discarded, and their senders released. */
void hf_transfers_finish(void);
void hf_transfers_reopen(void);

/* For a request class. */
void hf_transfer_describe(const struct hf_request *request, struct hf_waiting *waiting);

/* Sends a short message without a request, if that can be done at once. */
static inline bool hf_send_now(struct hf_peer *peer, const struct hf_inbox *inbox, int source, int tag,
                               const struct hf_cursor *data)
{
    struct hf_frame frame = {HF_FRAME_EAGER, 0, 0, source, tag, inbox->context, data->size};
    if (data->type || inbox->revoked || !hf_may_send_eagerly(peer, data->size) ||
        !hf_peer_try_send(peer, &frame, data->base))
        return false;
    hf_credit_take(peer, data->size);
    return true;
}
