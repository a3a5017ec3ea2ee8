/* The sender's side of the eager and rendezvous protocols (transfer.h). */
#include "libmpi/gpu/pinned.h"
#include "libmpi/message/protocol.h"
#include "libmpi/message/pull.h"
#include "libmpi/progress/progress_thread.h"
#include "libmpi/transport/fabric/rdma.h"
#include "proto/base/crash_point.h"

enum {
    /* The largest DATA frame. The limit bounds how long other frames to the peer wait behind one, and how much of a
     * partly sent one must be copied if its send is aborted. */
    DATA_FRAME_BYTES = 4 * HF_MIB,
    PACKED_DATA_FRAME_BYTES = 256 * HF_KIB,
};

static struct hf_map awaiting_clear;
static uint32_t last_cookie;

static void queue_frame(struct hf_transfer *transfer)
{
    transfer->queued = true;
    hf_peer_send(transfer->peer, &transfer->outgoing);
}

static uint64_t largest_data_frame(const struct hf_transfer *transfer)
{
    if (hf_cursor_is_on_gpu(&transfer->data))
        return transfer->peer->proc == hf_state.proc ? UINT64_MAX : HF_PINNED_BYTES;
    return transfer->data.type ? PACKED_DATA_FRAME_BYTES : DATA_FRAME_BYTES;
}

static void send_data(struct hf_transfer *transfer)
{
    if (!transfer->bytes_left) {
        hf_transfer_finish(transfer, MPI_SUCCESS);
        return;
    }
    HF_CRASH_POINT("rendezvous.cleared");
    struct hf_frame *frame = &transfer->outgoing.frame;
    frame->kind = HF_FRAME_DATA;
    frame->size = HF_MIN(transfer->bytes_left, largest_data_frame(transfer));
    transfer->bytes_left -= frame->size;
    transfer->outgoing.may_wait = false;
    queue_frame(transfer);
}

static void on_sent(struct hf_outgoing *outgoing, int error)
{
    struct hf_transfer *transfer = HF_CONTAINER(outgoing, struct hf_transfer, outgoing);
    transfer->queued = false;
    HF_CRASH_POINT("send.frame_sent");
    if (error || transfer->peer->state)
        hf_transfer_abort(transfer, error);
    else if (!transfer->cookie)
        send_data(transfer);
}

void hf_transfer_send(struct hf_transfer *transfer, enum hf_send_flags flags)
{
    struct hf_peer *peer = transfer->peer;
    if (HF_UNLIKELY(transfer->inbox->revoked)) {
        transfer->stage = HF_TRANSFER_IDLE;
        hf_request_complete(&transfer->request, MPIX_ERR_REVOKED);
        return;
    }
    size_t size = transfer->data.size;
    bool eager = hf_may_send_eagerly(peer, size);
    transfer->cookie = 0;
    transfer->recalled = false;
    transfer->put = NULL;
    transfer->bytes_left = 0;
    if (!eager || flags & HF_SEND_SYNCHRONOUS) {
        while (!++last_cookie || hf_map_get(&awaiting_clear, last_cookie))
            continue;
        transfer->cookie = last_cookie;
        hf_map_put(&awaiting_clear, last_cookie, transfer);
        transfer->errand = false;
        hf_progress_thread_errand(&transfer->errand, !eager && flags & (HF_SEND_MAY_WAIT | HF_SEND_IN_BACKGROUND));
    }
    if (eager) {
        hf_credit_take(peer, size);
    } else {
        hf_statistics.sent.rendezvous_messages++;
        hf_statistics.sent.rendezvous_bytes += size;
        hf_profile_message(peer->proc, size);
        if (!hf_pull_offer(transfer) && transfer->errand)
            hf_progress_thread_hurry(size);
        HF_CRASH_POINT("rendezvous.offered");
    }
    transfer->outgoing.frame = (struct hf_frame){eager ? HF_FRAME_EAGER : HF_FRAME_READY,
                                                 0,
                                                 transfer->cookie,
                                                 transfer->entry.source,
                                                 transfer->entry.tag,
                                                 transfer->inbox->context,
                                                 size};
    if (!eager && hf_rdma_epoch(peer) && hf_rdma_takes(&transfer->data))
        transfer->outgoing.frame.flags = HF_READY_TO_PUT;
    transfer->outgoing.data = &transfer->data;
    transfer->outgoing.sent = on_sent;
    transfer->outgoing.may_wait = flags & HF_SEND_MAY_WAIT;
    hf_transfer_mark_in_flight(transfer, HF_TRANSFER_SENDING);
    queue_frame(transfer);
}

static void note_reception(struct hf_transfer *transfer, bool received)
{
    transfer->request.unreceived = !received;
    transfer->request.cancelled = !received && transfer->recalled;
}

void hf_sending_detach(struct hf_transfer *transfer)
{
    hf_pull_withdraw(transfer);
    if (HF_UNLIKELY(transfer->put)) {
        hf_rdma_cancel(transfer->put);
        hf_rdma_free_key(transfer->key);
        transfer->put = NULL;
    }
    if (transfer->queued)
        hf_peer_withdraw(transfer->peer, &transfer->outgoing);
    if (transfer->cookie) {
        hf_map_remove(&awaiting_clear, transfer->cookie);
        hf_progress_thread_errand(&transfer->errand, false);
    }
    /* A receiver that finalized without answering never matched the message. */
    if (HF_UNLIKELY(transfer->cookie && transfer->peer->state == HF_PEER_LEFT))
        note_reception(transfer, false);
    transfer->queued = false;
    transfer->cookie = 0;
}

static void settle_credit(struct hf_peer *peer, uint64_t bytes)
{
    bytes = HF_MIN(bytes, peer->eager_unreturned);
    peer->eager_unreturned -= bytes;
    hf_statistics.sent.credit_settled += bytes;
}

void hf_sending_recall(struct hf_transfer *transfer)
{
    struct hf_frame frame = transfer->outgoing.frame;
    if (frame.kind == HF_FRAME_DATA || frame.kind == HF_FRAME_PUT_DONE || transfer->recalled)
        return;
    transfer->recalled = true;
    if (transfer->queued && !transfer->outgoing.begun) {
        if (frame.kind == HF_FRAME_EAGER)
            settle_credit(transfer->peer, frame.size + HF_ENVELOPE_COST);
        transfer->request.cancelled = true;
        hf_transfer_abort(transfer, MPI_SUCCESS);
    } else if (!transfer->cookie) {
        /* This eager send is partly sent, so it cannot be cancelled. MPI_Wait after MPI_Cancel must not depend on the
         * receiver, so complete the send now. The transport sends the rest from a copy. */
        hf_transfer_abort(transfer, MPI_SUCCESS);
    } else {
        frame.kind = HF_FRAME_RECALL;
        hf_peer_watch(transfer->peer);
        hf_peer_post(transfer->peer, &frame, NULL);
    }
}

/* Returns the send that the receiver has just answered, or NULL if it has ended. */
static struct hf_transfer *take_cleared(const struct hf_peer *peer, uint64_t size)
{
    const struct hf_frame *frame = &peer->intake.frame;
    struct hf_transfer *transfer = hf_map_get(&awaiting_clear, frame->cookie);
    if (!transfer || transfer->peer != peer || (transfer->queued && transfer->outgoing.payload_left))
        return NULL;
    hf_sending_detach(transfer);
    note_reception(transfer, !(frame->flags & HF_CLEAR_UNRECEIVED));
    transfer->bytes_left = HF_MIN(size, transfer->data.size - transfer->data.position);
    return transfer;
}

static void on_clear(struct hf_peer *peer)
{
    struct hf_transfer *transfer = take_cleared(peer, peer->intake.frame.size);
    if (transfer)
        send_data(transfer);
}

static void on_put(void *owner, bool has_succeeded)
{
    struct hf_transfer *transfer = owner;
    hf_rdma_free_key(transfer->key);
    transfer->put = NULL;
    if (has_succeeded) {
        transfer->data.position += transfer->bytes_left;
        transfer->bytes_left = 0;
        transfer->outgoing.frame.kind = HF_FRAME_PUT_DONE;
        transfer->outgoing.may_wait = false;
        queue_frame(transfer);
    } else {
        send_data(transfer);
    }
}

static void on_clear_to_put(struct hf_peer *peer)
{
    struct hf_transfer *transfer = take_cleared(peer, peer->intake.frame.context);
    struct hf_remote_key *key = transfer ? hf_rdma_take_key(peer) : NULL;
    hf_intake_drop_collected(peer);
    if (key) {
        transfer->outgoing.frame.kind = HF_FRAME_DATA; /* It is too late to cancel. */
        transfer->key = key;
        transfer->put = hf_rdma_start(
            &(struct hf_rdma_request){key, 0, transfer->data, transfer->bytes_left, true, on_put, transfer});
    } else if (transfer) {
        send_data(transfer);
    }
}

static void on_credit(struct hf_peer *peer)
{
    settle_credit(peer, peer->intake.frame.size);
}

void hf_sending_start(void)
{
    hf_frame_handlers[HF_FRAME_CLEAR].end = on_clear;
    hf_frame_handlers[HF_FRAME_CLEAR_TO_PUT] =
        (struct hf_frame_handler){hf_intake_collect, on_clear_to_put, hf_intake_drop_collected, NULL};
    hf_frame_handlers[HF_FRAME_CREDIT].end = on_credit;
}
