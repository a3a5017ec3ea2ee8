/* Sends and receives on a context, for point-to-point calls and collectives alike.
 *
 * A short message goes in one EAGER frame. A long one, or any once the peer's flow-control credit is used up, goes by
 * rendezvous: the sender sends READY (request to send), waits for CLEAR (clear to send), and follows with DATA frames.
 * Over a fabric the answer may be CLEAR_TO_PUT, and the sender then puts the data and follows with PUT_DONE, if it can.
 * A synchronous send waits for CLEAR either way. Every transfer ends when its peer fails or its context is revoked, and
 * nothing touches its buffer after it has ended. */
#pragma once

#include "libmpi/base/request.h"
#include "libmpi/message/inbox.h"

enum hf_transfer_stage {
    HF_TRANSFER_IDLE,
    HF_TRANSFER_POSTED,    /* an unmatched receive, queued in `inbox` */
    HF_TRANSFER_RECEIVING, /* matched, and its data is coming */
    HF_TRANSFER_SENDING,
};

struct hf_transfer {
    struct hf_request request;
    /* The caller sets `data`, `inbox` and `peer`, and the envelope to send or match: `entry.source` and `entry.tag`. */
    struct hf_cursor data;
    struct hf_inbox *inbox;
    struct hf_peer *peer; /* NULL for any source, until a message is matched */
    struct hf_match_entry entry;

    enum hf_transfer_stage stage;
    bool queued; /* `outgoing` is in its peer's queue */
    bool truncated;
    bool recalled; /* a send that the user has asked to cancel */
    bool errand;   /* the progress thread may have to finish it: a send that awaits CLEAR, or a long receive */
    uint32_t cookie;
    uint64_t bytes_left;
    _Atomic uint64_t pull_token;
    union {
        struct hf_registration *registration; /* of a matched receive's buffer, which the sender may put into */
        struct hf_rdma_operation *put;
    };
    struct hf_remote_key *key; /* to the receive buffer, while there is a `put` */
    struct hf_list in_flight;
    struct hf_outgoing outgoing;
};

enum hf_send_flags {
    HF_SEND_SYNCHRONOUS = 1,
    HF_SEND_MAY_WAIT = 2,      /* the caller will poll later, so the frame may be held back and batched */
    HF_SEND_IN_BACKGROUND = 4, /* the call returns before the send completes; HF_SEND_MAY_WAIT implies this */
};

void hf_transfers_start(void);

/* These start a send or a receive, and may complete its request before they return. */
void hf_transfer_send(struct hf_transfer *transfer, enum hf_send_flags flags);
void hf_transfer_receive(struct hf_transfer *transfer);

/* Receives `arrival`, an unexpected message that the caller has removed from its queue, and frees `arrival`. */
void hf_transfer_accept(struct hf_transfer *transfer, struct hf_arrival *arrival);

/* Completes a transfer now with `error`, at whatever stage. The peer is not told, so its matching send or receive must
 * end some other way, for example because the peer sees the same revoke. */
void hf_transfer_abort(struct hf_transfer *transfer, int error);

/* Cancels the transfer if it is unmatched. If a send's envelope has already gone out, the send completes only when the
 * receiver has answered whether it was matched. */
void hf_transfer_cancel(struct hf_transfer *transfer);

/* Ends every current and later transfer on the context with MPIX_ERR_REVOKED. Returns a new reference to the object
 * that uses the context, such as a communicator, or NULL if there is none. */
void *hf_context_revoke(uint64_t context);

/* Waits, at finalize, for the sends and receives whose requests the program freed. From this call until
 * `hf_transfers_reopen`, unmatched messages are discarded, and their senders are told so that the sends complete. */
void hf_transfers_finish(void);
void hf_transfers_reopen(void);

/* Says which peer, tag and context a send or receive waits for, as `holdfast why` reports. It is the `describe` method
 * of request classes whose requests are transfers. */
void hf_transfer_describe(const struct hf_request *request, struct hf_waiting *waiting);

/* Sends a short, contiguous message without a request, if that can be done at once. Returns whether it was sent. */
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
