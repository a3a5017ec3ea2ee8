/* How transfers end early: by a cancel, a peer's failure, a revoke, or finalizing. */
#include "libmpi/message/gpu_pull.h"
#include "libmpi/message/protocol.h"
#include "libmpi/message/pull.h"
#include "libmpi/progress/progress.h"

enum { SMALLEST_WINDOW = HF_MIB, LARGEST_WINDOW = 16 * HF_MIB };

struct hf_list hf_in_flight = HF_LIST_INIT(hf_in_flight);

void hf_transfer_abort(struct hf_transfer *transfer, int error)
{
    switch (transfer->stage) {
    case HF_TRANSFER_IDLE:
        return;
    case HF_TRANSFER_POSTED:
        hf_match_remove(&transfer->inbox->receives, &transfer->entry);
        break;
    case HF_TRANSFER_RECEIVING:
        hf_receiving_detach(transfer);
        break;
    case HF_TRANSFER_SENDING:
        hf_gpu_pull_withdraw_all();
        hf_sending_detach(transfer);
        break;
    }
    hf_transfer_finish(transfer, error);
}

void hf_transfer_cancel(struct hf_transfer *transfer)
{
    if (transfer->stage == HF_TRANSFER_SENDING) {
        hf_sending_recall(transfer);
    } else if (transfer->stage == HF_TRANSFER_POSTED || transfer->request.unreceived) {
        transfer->request.cancelled = true;
        hf_transfer_abort(transfer, MPI_SUCCESS);
    }
}

/* Aborts the sends and matched receives with `peer` or, if `peer` is NULL, those on `inbox`'s context. The loop takes
 * them from a temporary list, since completing one may end or start others. */
static void abort_in_flight(const struct hf_peer *peer, const struct hf_inbox *inbox, int error)
{
    struct hf_list unseen;
    struct hf_transfer *transfer;
    hf_list_move(&unseen, &hf_in_flight);
    while ((transfer = HF_LIST_FIRST(&unseen, struct hf_transfer, in_flight))) {
        hf_list_remove(&transfer->in_flight);
        hf_list_append(&hf_in_flight, &transfer->in_flight);
        /* With a `peer`, an `error` of 0 means that the peer has finalized rather than failed. Its data may still
         * arrive, so abort only the sends to it. */
        if (peer ? transfer->peer == peer && (error || transfer->stage == HF_TRANSFER_SENDING)
                 : transfer->inbox == inbox)
            hf_transfer_abort(transfer, error);
    }
}

/* Drops a dead peer's unmatched rendezvous messages (READY frames), whose data is lost. Any that came before an eager
 * message from the peer are kept, or the eager message would overtake them. A receive that matches one fails. */
static void drop_last_envelopes(struct hf_inbox *inbox, const struct hf_peer *peer)
{
    for (struct hf_list *at = inbox->messages.order.previous; at != &inbox->messages.order;) {
        struct hf_arrival *arrival = HF_CONTAINER(at, struct hf_arrival, entry.order);
        at = at->previous;
        if (arrival->peer != peer)
            continue;
        if (arrival->frame.kind != HF_FRAME_READY)
            return;
        hf_match_remove(&inbox->messages, &arrival->entry);
        hf_arrival_free(arrival);
    }
}

/* Moves the receives posted for a failed peer to hf_in_flight, for abort_in_flight to fail next. Failing them here
 * would be unsafe, since a completion callback could unlink the next receive in the loop. */
static void forget_peer_in(struct hf_inbox *inbox, void *peer)
{
    drop_last_envelopes(inbox, peer);
    HF_LIST_EACH (transfer, &inbox->receives.order, struct hf_transfer, entry.order) {
        if (transfer->peer == peer) {
            hf_match_remove(&inbox->receives, &transfer->entry);
            transfer->cookie = 0;
            hf_transfer_mark_in_flight(transfer, HF_TRANSFER_RECEIVING);
        }
    }
}

static void on_peer_gone(struct hf_peer *peer)
{
    bool failed = peer->state == HF_PEER_FAILED;
    if (failed)
        hf_inboxes_visit(forget_peer_in, peer);
    abort_in_flight(peer, NULL, failed ? MPIX_ERR_PROC_FAILED : MPI_SUCCESS);
}

void *hf_context_revoke(uint64_t context)
{
    hf_state.faults_seen = true;
    struct hf_inbox *inbox = hf_inbox_mark_revoked(context);
    if (!inbox)
        return NULL;
    struct hf_object *owner = hf_retain(inbox->owner);
    struct hf_transfer *transfer;
    while ((transfer = HF_LIST_FIRST(&inbox->receives.order, struct hf_transfer, entry.order)))
        hf_transfer_abort(transfer, MPIX_ERR_REVOKED);
    abort_in_flight(NULL, inbox, MPIX_ERR_REVOKED);
    hf_news = true;
    return owner;
}

static void turn_down_all_in(struct hf_inbox *inbox, HF_UNUSED void *argument)
{
    struct hf_arrival *arrival;
    while (inbox->owner && (arrival = HF_LIST_FIRST(&inbox->messages.order, struct hf_arrival, entry.order))) {
        hf_match_remove(&inbox->messages, &arrival->entry);
        hf_arrival_turn_down(arrival);
    }
}

/* Whether a transfer that no call will wait for, such as a freed request's, is in flight with a live peer. */
static bool any_unattended(void)
{
    bool any = false;
    HF_LIST_EACH (transfer, &hf_in_flight, struct hf_transfer, in_flight) {
        if (transfer->request.on_complete) {
            hf_peer_watch(transfer->peer);
            any |= transfer->peer->state == HF_PEER_ALIVE;
        }
    }
    return any;
}

void hf_transfers_finish(void)
{
    hf_turning_down = true;
    hf_inboxes_visit(turn_down_all_in, NULL);
    HF_WAIT_UNTIL(!any_unattended(), NULL);
}

void hf_transfers_reopen(void)
{
    hf_turning_down = false;
}

void hf_transfer_describe(const struct hf_request *request, struct hf_waiting *waiting)
{
    const struct hf_transfer *transfer = (const struct hf_transfer *)request;
    waiting->context = transfer->inbox ? transfer->inbox->context : 0;
    waiting->proc = transfer->peer ? (int32_t)transfer->peer->proc : -1;
    waiting->tag = transfer->entry.tag;
    waiting->kind = transfer->stage == HF_TRANSFER_SENDING ? HF_WAIT_SEND : HF_WAIT_RECEIVE;
}

void hf_transfers_start(void)
{
    uint32_t share = (uint32_t)hf_settings.eager_memory / hf_state.welcome->world_size;
    hf_eager_window = HF_MAX(SMALLEST_WINDOW, HF_MIN(share, LARGEST_WINDOW));
    hf_sending_start();
    hf_receiving_start();
    hf_pull_start();
    hf_gpu_pull_start();
    hf_peers_listen(on_peer_gone);
}
