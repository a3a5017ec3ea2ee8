/* The receiver's side of the eager and rendezvous protocols (transfer.h). */
#include <stdlib.h>

#include "libmpi/message/protocol.h"
#include "libmpi/message/pull.h"
#include "libmpi/transport/fabric/rdma.h"
#include "proto/base/crash_point.h"

bool hf_turning_down;

/* The matched rendezvous receives that wait for DATA frames. The key is the sender and its id for the send
 * (`cookie`). */
static struct hf_map awaiting_data;

static uint64_t data_key(const struct hf_peer *peer, uint32_t cookie)
{
    return (uint64_t)peer->proc << 32 | cookie;
}

static void send_clear(struct hf_peer *peer, uint32_t cookie, uint64_t size)
{
    hf_peer_post(peer, &(struct hf_frame){.kind = HF_FRAME_CLEAR, .cookie = cookie, .size = size}, NULL);
}

static void match(struct hf_transfer *transfer, struct hf_peer *peer, const struct hf_frame *frame)
{
    transfer->peer = peer;
    transfer->request.source = frame->source;
    transfer->request.tag = frame->tag;
    size_t room = transfer->data.size - transfer->data.position;
    transfer->request.bytes = (MPI_Count)HF_MIN(frame->size, room);
    transfer->truncated = frame->size > room;
    transfer->cookie = 0;
    hf_transfer_mark_in_flight(transfer, HF_TRANSFER_RECEIVING);
}

static void finish(struct hf_transfer *transfer)
{
    hf_transfer_finish(transfer, transfer->truncated ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
}

static struct hf_transfer *take_receive(struct hf_inbox *inbox, const struct hf_frame *frame)
{
    struct hf_match_entry *entry = hf_match_receive(&inbox->receives, frame->source, frame->tag);
    if (!entry)
        return NULL;
    hf_match_remove(&inbox->receives, entry);
    return HF_CONTAINER(entry, struct hf_transfer, entry);
}

/* Lets the sender put the data into the receive buffer, and returns whether it could. */
static bool clear_to_put(struct hf_transfer *transfer)
{
    const struct hf_cursor *data = &transfer->data;
    if (transfer->bytes_left < (uint64_t)hf_settings.rdma_long || !hf_rdma_takes(data))
        return false;
    transfer->registration =
        hf_rdma_register(hf_offset(data->base, (MPI_Count)data->position), transfer->bytes_left, data->type);
    return hf_rdma_send_key(
        transfer->registration, transfer->peer,
        (struct hf_frame){HF_FRAME_CLEAR_TO_PUT, .cookie = transfer->cookie, .context = transfer->bytes_left});
}

void hf_transfer_accept(struct hf_transfer *transfer, struct hf_arrival *arrival)
{
    struct hf_peer *peer = arrival->peer;
    uint32_t cookie = arrival->frame.cookie;
    bool eager = arrival->frame.kind == HF_FRAME_EAGER, may_put = arrival->frame.flags & HF_READY_TO_PUT;
    match(transfer, peer, &arrival->frame);
    if (eager)
        hf_cursor_unpack(&transfer->data, arrival->data, arrival->frame.size);
    uint64_t wanted = eager || hf_pull(transfer, arrival) ? 0 : (uint64_t)transfer->request.bytes;
    hf_arrival_free(arrival);
    if (wanted && peer->state == HF_PEER_FAILED) {
        hf_transfer_finish(transfer, MPIX_ERR_PROC_FAILED);
        return;
    }
    if (wanted) {
        transfer->bytes_left = wanted;
        transfer->cookie = cookie;
        hf_map_put(&awaiting_data, data_key(peer, cookie), transfer);
        transfer->registration = NULL;
        HF_CRASH_POINT("rendezvous.matched");
        if (may_put && clear_to_put(transfer))
            return;
    } else {
        finish(transfer);
    }
    if (cookie)
        send_clear(peer, cookie, wanted);
}

void hf_transfer_receive(struct hf_transfer *transfer)
{
    struct hf_inbox *inbox = transfer->inbox;
    struct hf_match_entry *entry = hf_match_message(&inbox->messages, transfer->entry.source, transfer->entry.tag);
    transfer->stage = HF_TRANSFER_IDLE;
    if (entry) {
        hf_match_remove(&inbox->messages, entry);
        hf_transfer_accept(transfer, HF_CONTAINER(entry, struct hf_arrival, entry));
    } else if (HF_UNLIKELY(inbox->revoked)) {
        hf_transfer_finish(transfer, MPIX_ERR_REVOKED);
    } else if (HF_UNLIKELY(transfer->peer && transfer->peer->state == HF_PEER_FAILED)) {
        hf_transfer_finish(transfer, MPIX_ERR_PROC_FAILED);
    } else {
        transfer->stage = HF_TRANSFER_POSTED;
        hf_match_add(&inbox->receives, &transfer->entry);
    }
}

void hf_receiving_detach(struct hf_transfer *transfer)
{
    struct hf_intake *intake = &transfer->peer->intake;
    if (intake->owner == transfer) {
        intake->owner = NULL;
        intake->into = NULL;
    }
    if (transfer->cookie) {
        hf_map_remove(&awaiting_data, data_key(transfer->peer, transfer->cookie));
        hf_rdma_deregister(&transfer->registration, true);
    }
    transfer->cookie = 0;
}

/* Handles the peer's request to cancel a send. If the message is no longer queued, it was matched, and the
 * clear-to-send frame for that match tells the sender that the cancel failed. */
static void on_recall(struct hf_peer *peer)
{
    const struct hf_frame *frame = &peer->intake.frame;
    struct hf_inbox *inbox = hf_inbox_for(frame->context);
    if (!inbox)
        return;
    HF_LIST_EACH (arrival, &inbox->messages.order, struct hf_arrival, entry.order) {
        if (arrival->peer == peer && arrival->frame.cookie == frame->cookie) {
            hf_match_remove(&inbox->messages, &arrival->entry);
            hf_arrival_turn_down(arrival);
            return;
        }
    }
}

/* Matches a fully arrived message, or queues it as unexpected. It searches the posted receives even for an eager
 * message that matched none at first, since one may have been posted while the data was arriving. */
static void file_arrival(struct hf_arrival *arrival)
{
    struct hf_inbox *inbox = hf_inbox_for(arrival->frame.context);
    struct hf_transfer *transfer;
    if (!inbox || inbox->revoked)
        hf_arrival_free(arrival);
    else if ((transfer = take_receive(inbox, &arrival->frame)))
        hf_transfer_accept(transfer, arrival);
    else if (HF_UNLIKELY(hf_turning_down) && inbox->owner)
        hf_arrival_turn_down(arrival);
    else
        hf_match_add(&inbox->messages, &arrival->entry);
}

static enum hf_shortcut keep_at_once(struct hf_inbox *inbox, struct hf_peer *peer, const struct hf_frame *frame,
                                     const void *payload)
{
    if (inbox->revoked || hf_turning_down || frame->size > HF_LARGEST_EAGER_LIMIT)
        return HF_SHORTCUT_DECLINED;
    struct hf_arrival *arrival = hf_arrival_new(peer, frame);
    hf_copy(arrival->data, payload, frame->size);
    hf_match_add(&inbox->messages, &arrival->entry);
    return HF_SHORTCUT_TAKEN;
}

/* The fast path for an eager message that arrived in one piece: copies it to a posted receive, or queues it as
 * unexpected. Declines the harder cases, such as a synchronous send or a non-contiguous receive buffer. */
static enum hf_shortcut take_eager_at_once(struct hf_peer *peer, const struct hf_frame *frame, const void *payload)
{
    struct hf_inbox *inbox = hf_inbox_for(frame->context);
    if (HF_UNLIKELY(!inbox))
        return HF_SHORTCUT_DECLINED;
    struct hf_match_entry *entry = hf_match_receive(&inbox->receives, frame->source, frame->tag);
    if (HF_UNLIKELY(!entry))
        return keep_at_once(inbox, peer, frame, payload);
    struct hf_transfer *transfer = HF_CONTAINER(entry, struct hf_transfer, entry);
    size_t size = frame->size;
    if (frame->cookie || transfer->data.type || size > transfer->data.size - transfer->data.position)
        return HF_SHORTCUT_DECLINED;
    hf_match_remove(&inbox->receives, &transfer->entry);
    bool last = hf_list_empty(&inbox->receives.order);
    hf_copy(hf_offset(transfer->data.base, (MPI_Count)transfer->data.position), payload, size);
    transfer->peer = peer;
    transfer->request.source = frame->source;
    transfer->request.tag = frame->tag;
    transfer->request.bytes = (MPI_Count)size;
    hf_transfer_finish(transfer, MPI_SUCCESS);
    hf_credit_return(peer, size);
    return last ? HF_SHORTCUT_SATED : HF_SHORTCUT_TAKEN;
}

static void begin_eager(struct hf_peer *peer)
{
    struct hf_intake *intake = &peer->intake;
    struct hf_inbox *inbox = hf_inbox_for(intake->frame.context);
    struct hf_transfer *transfer = inbox ? take_receive(inbox, &intake->frame) : NULL;
    if (transfer) {
        match(transfer, peer, &intake->frame);
        intake->owner = transfer;
        intake->into = &transfer->data;
    } else if (intake->frame.size <= HF_LARGEST_EAGER_LIMIT) {
        struct hf_arrival *arrival = hf_arrival_new(peer, &intake->frame);
        peer->spare_cursor = hf_cursor_of_bytes(arrival->data, intake->frame.size);
        intake->owner = arrival;
        intake->into = &peer->spare_cursor;
    }
}

static void end_eager(struct hf_peer *peer)
{
    HF_CRASH_POINT("eager.arrived");
    struct hf_intake *intake = &peer->intake;
    void *owner = intake->owner;
    intake->owner = NULL;
    if (intake->into == &peer->spare_cursor) {
        file_arrival(owner);
        return;
    }
    uint32_t cookie = intake->frame.cookie;
    hf_credit_return(peer, intake->frame.size);
    if (owner)
        finish(owner);
    if (owner && cookie)
        send_clear(peer, cookie, 0);
}

static void cut_eager(struct hf_peer *peer)
{
    if (peer->intake.into == &peer->spare_cursor)
        free(peer->intake.owner);
}

static void on_ready(struct hf_peer *peer)
{
    struct hf_arrival *arrival = hf_pull_note(hf_arrival_new(peer, &peer->intake.frame));
    HF_CRASH_POINT("rendezvous.announced");
    file_arrival(arrival);
}

static void begin_data(struct hf_peer *peer)
{
    HF_CRASH_POINT("rendezvous.data_arriving");
    struct hf_transfer *transfer = hf_map_get(&awaiting_data, data_key(peer, peer->intake.frame.cookie));
    peer->intake.owner = transfer;
    peer->intake.into = transfer ? &transfer->data : NULL;
    if (transfer)
        hf_rdma_deregister(&transfer->registration, false);
}

static void end_data(struct hf_peer *peer)
{
    struct hf_transfer *transfer = peer->intake.owner;
    peer->intake.owner = NULL;
    if (!transfer)
        return;
    transfer->bytes_left -= HF_MIN(transfer->bytes_left, peer->intake.frame.size);
    if (!transfer->bytes_left) {
        hf_receiving_detach(transfer);
        finish(transfer);
    }
}

static void on_put_done(struct hf_peer *peer)
{
    struct hf_transfer *transfer = hf_map_get(&awaiting_data, data_key(peer, peer->intake.frame.cookie));
    if (!transfer)
        return;
    transfer->data.position += transfer->bytes_left;
    hf_rdma_deregister(&transfer->registration, false);
    hf_receiving_detach(transfer);
    finish(transfer);
}

void hf_receiving_start(void)
{
    hf_frame_handlers[HF_FRAME_EAGER] =
        (struct hf_frame_handler){begin_eager, end_eager, cut_eager, take_eager_at_once};
    hf_frame_handlers[HF_FRAME_READY] = (struct hf_frame_handler){.end = on_ready};
    hf_frame_handlers[HF_FRAME_PUT_DONE] = (struct hf_frame_handler){.end = on_put_done};
    hf_frame_handlers[HF_FRAME_RECALL] = (struct hf_frame_handler){.end = on_recall};
    hf_frame_handlers[HF_FRAME_DATA] = (struct hf_frame_handler){.begin = begin_data, .end = end_data};
}
