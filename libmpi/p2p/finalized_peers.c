#include "libmpi/p2p/finalized_peers.h"

#include "libmpi/client/peers.h"
#include "libmpi/core/communicator.h"
#include "libmpi/message/protocol.h"
#include "libmpi/message/transfer.h"
#include "libmpi/progress/progress.h"
#include "proto/wire/context.h"

/* Whether the peer has finalized and all that it sent has arrived. As a side effect, asks the daemon for a notice when
 * the peer finalizes. */
static bool is_spent(struct hf_peer *peer)
{
    if (peer->proc == hf_state.proc)
        return false;
    hf_peer_watch(peer);
    return hf_peer_is_spent(peer);
}

static void fail_for(struct hf_peer *peer)
{
    hf_daemon_report_missed(peer->proc);
    uint32_t rank = peer->proc - hf_state.welcome->world_first;
    if (rank < hf_state.welcome->world_size)
        hf_fail(MPIX_ERR_PROC_FAILED, "it waits for rank %u of MPI_COMM_WORLD, which has finalized MPI", rank);
    else
        hf_fail(MPIX_ERR_PROC_FAILED, "it waits for a process that has finalized MPI");
    hf_peer_give_up(peer, HF_PEER_FAILED);
}

/* Completes the sends that wait for a match from a receiver that has finalized. A receiver in MPI_Finalize normally
 * answers such sends itself, but it cannot if it has freed the communicator or never created it. */
static void release_sends(void)
{
    struct hf_peer *receiver = NULL;
    HF_LIST_EACH (transfer, &hf_in_flight, struct hf_transfer, in_flight)
        if (transfer->stage == HF_TRANSFER_SENDING && is_spent(transfer->peer) && transfer->cookie)
            receiver = transfer->peer;
    if (receiver)
        hf_peer_give_up(receiver, HF_PEER_LEFT);
}

static void find_spent_member(struct hf_inbox *inbox, void *found)
{
    if (inbox->context % HF_CONTEXTS_PER_COMM != HF_CONTEXT_COLLECTIVE)
        return;
    HF_LIST_EACH (transfer, &inbox->receives.order, struct hf_transfer, entry.order)
        if (transfer->peer && is_spent(transfer->peer))
            *(struct hf_peer **)found = transfer->peer;
}

/* Fails the collectives that receive from a finalized peer. This applies even if the program is not waiting for them,
 * because a collective, unlike a posted receive, cannot be cancelled. */
static void fail_collectives(void)
{
    struct hf_peer *member = NULL;
    hf_inboxes_visit(find_spent_member, &member);
    if (member)
        fail_for(member);
}

/* Returns one finalized rank of `comm` if all its other ranks have finalized or failed, and otherwise NULL. Each rank
 * that is checked costs a request to the daemon to report that rank's MPI_Finalize. So the ranks are checked in order,
 * and only up to twice the number of the first one that is still running. */
static struct hf_peer *last_sender_of(const struct hf_comm *comm)
{
    struct hf_peer *last = NULL;
    int rank = 0;
    for (; rank < comm->peer_count; rank++) {
        struct hf_peer *peer = hf_comm_peer(comm, rank);
        if (is_spent(peer))
            last = peer;
        else if (peer->proc != hf_state.proc && peer->state != HF_PEER_FAILED)
            break;
    }
    for (int ahead = rank + 1; ahead < HF_MIN(2 * rank, comm->peer_count); ahead++)
        is_spent(hf_comm_peer(comm, ahead));
    return rank == comm->peer_count ? last : NULL;
}

static struct hf_waiting description_of(const struct hf_request *request)
{
    struct hf_waiting waiting = {.proc = -1};
    if (request && request->class->describe)
        request->class->describe(request, &waiting);
    return waiting;
}

static struct hf_comm *comm_of_wildcard(const struct hf_waiting *waiting)
{
    const struct hf_inbox *inbox =
        waiting->kind == HF_WAIT_RECEIVE && waiting->proc == -1 ? hf_inbox_for(waiting->context) : NULL;
    const struct hf_object *owner = inbox ? inbox->owner : NULL;
    return owner && owner->kind == HF_KIND_COMM ? inbox->owner : NULL;
}

/* Returns a peer whose MPI_Finalize means that the request can never complete, or NULL if there is none. */
static struct hf_peer *obstacle_to(const struct hf_request *request)
{
    struct hf_waiting waiting = description_of(request);
    const struct hf_comm *comm = comm_of_wildcard(&waiting);
    /* For an MPI_ANY_SOURCE receive on an intracommunicator, another thread of this process could still send the
     * message, even if every other rank has finalized. */
    if (comm)
        return hf_has_other_threads() && !comm->inter ? NULL : last_sender_of(comm);
    struct hf_peer *peer = waiting.proc == -1 ? NULL : hf_peer_of((uint32_t)waiting.proc);
    return peer && waiting.kind != HF_WAIT_SEND && waiting.kind != HF_WAIT_COLLECTIVE && is_spent(peer) ? peer : NULL;
}

static void fail_wildcard(const struct hf_request *request)
{
    struct hf_waiting waiting = description_of(request);
    const struct hf_comm *comm = comm_of_wildcard(&waiting);
    if (!comm)
        return;
    /* Set the error directly, since `request` may be a probe, which the loop over posted receives would miss. */
    ((struct hf_request *)request)->error = MPIX_ERR_PROC_FAILED;
    struct hf_transfer *receive;
    while ((receive = HF_LIST_FIRST(&comm->p2p->receives.order, struct hf_transfer, entry.order)))
        hf_transfer_abort(receive, MPIX_ERR_PROC_FAILED);
}

static bool has_other_way_out(const struct hf_wait *wait)
{
    /* If the program has a handle to the request, another of its threads could end this wait with MPI_Cancel. */
    bool found = wait->handle_count && hf_has_other_threads();
    for (int i = 0; i < wait->handle_count && !found; i++) {
        const struct hf_request *request = (const struct hf_request *)wait->handles[i];
        found = wait->handles[i] != MPI_REQUEST_NULL && request->active && !obstacle_to(request);
    }
    return found;
}

static void on_long_wait(const struct hf_wait *wait)
{
    if (hf_progress())
        return;
    release_sends();
    fail_collectives();
    struct hf_peer *obstacle = wait && wait->subject && !wait->subject->complete ? obstacle_to(wait->subject) : NULL;
    if (obstacle && !has_other_way_out(wait)) {
        fail_wildcard(wait->subject);
        fail_for(obstacle);
    }
}

void hf_finalized_peers_start(void)
{
    hf_progress_on_long_wait(on_long_wait);
}
