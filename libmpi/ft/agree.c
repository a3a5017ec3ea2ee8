/* MPIX_Comm_agree and MPIX_Comm_shrink. While nothing fails, an allreduce settles them (settled.h). Otherwise each rank
 * sends its contribution to its node's daemon, and waits for the daemons' decision. The decision comes even if other
 * ranks die. If this node's daemon dies, so does this process. */
#include <stdlib.h>

#include "libmpi/base/statistics.h"
#include "libmpi/client/connected.h"
#include "libmpi/client/daemon.h"
#include "libmpi/client/ulfm.h"
#include "libmpi/coll/coll.h"
#include "libmpi/ft/ft.h"
#include "libmpi/ft/settled.h"
#include "libmpi/progress/progress.h"
#include "proto/base/crash_point.h"

/* An agreement that this rank has joined. If `flag` and `shrunk` are both NULL, it decides whether a collective
 * succeeded, for the hint mpi_error_uniform. */
struct agreement {
    struct hf_request request;
    struct hf_list link;
    struct hf_comm *comm;
    uint64_t sequence;
    int *flag;                    /* MPIX_Comm_agree's flag, or NULL */
    struct hf_comm *shrunk;       /* MPIX_Comm_shrink's result, or NULL */
    struct hf_request *allreduce; /* while the ranks try to settle the agreement */
    struct ballot {
        uint64_t cleared_bits, new_context, mark;
    } own, all;
    bool is_blocking, awaits_daemon;
    bool is_decided; /* by the daemons, while the allreduce still runs */
    struct ballot decision;
};

static struct hf_list undecided = HF_LIST_INIT(undecided);

/* Returns the bit position, 0 or 32, of group `side`'s flag in the 64 bits that the daemons combine (`cleared_bits`).
 * In an intercommunicator, the group whose first process has the lower id gets position 0, and the other group 32. */
static unsigned shift_for(const struct hf_group *side, const struct hf_group *other)
{
    return hf_proc_export(hf_group_proc(side, 0)) > hf_proc_export(hf_group_proc(other, 0)) ? 32 : 0;
}

static struct hf_group *survivors(const struct hf_group *group, const struct hf_vote *decision)
{
    uint32_t *procs = hf_reallocate(NULL, (size_t)group->size, sizeof *procs);
    int count = 0;
    for (int rank = 0; rank < group->size; rank++) {
        uint32_t proc = hf_group_proc(group, rank);
        if (!hf_procs_contain(decision->failed, proc) && !hf_procs_contain(decision->departed, proc))
            procs[count++] = proc;
    }
    struct hf_group *result = hf_group_of_procs(procs, count);
    free(procs);
    return result;
}

static int apply_decision(const struct agreement *agreement, const struct hf_vote *decision)
{
    struct hf_comm *comm = agreement->comm;
    if (agreement->shrunk) {
        hf_comm_fill(agreement->shrunk, comm, survivors(comm->group, decision),
                     comm->inter ? survivors(comm->peers, decision) : NULL);
        HF_CRASH_POINT("shrink.decided");
        hf_comm_open(agreement->shrunk, decision->new_context);
        hf_recovery_end();
        return MPI_SUCCESS;
    }
    if (!agreement->flag)
        return decision->absent.count || decision->departed.count ? MPIX_ERR_PROC_FAILED : MPI_SUCCESS;
    bool peers_remain = comm->peer_count > 0;
    *agreement->flag =
        peers_remain ? (int)~(uint32_t)(decision->cleared_bits >> shift_for(comm->peers, comm->group)) : ~0;
    for (size_t i = 0; i < decision->absent.count; i++)
        if (!hf_procs_contain(decision->acknowledged, decision->absent.ids[i]))
            return MPIX_ERR_PROC_FAILED;
    return MPI_SUCCESS;
}

static void decide(struct agreement *agreement, const struct hf_vote *decision)
{
    hf_list_remove(&agreement->link);
    if (agreement->awaits_daemon)
        hf_progress_expect_daemon(false);
    hf_request_complete(&agreement->request, apply_decision(agreement, decision));
}

static void on_decided(const struct hf_vote *decision)
{
    HF_LIST_EACH (agreement, &undecided, struct agreement, link) {
        if (agreement->comm->context != decision->context || agreement->sequence != decision->sequence)
            continue;
        /* Another rank has settled it. The allreduce goes on, since others may need its messages. */
        agreement->is_decided = agreement->allreduce;
        if (agreement->is_decided)
            agreement->decision = (struct ballot){decision->cleared_bits, decision->new_context, 0};
        else
            decide(agreement, decision);
        return;
    }
}

static uint64_t own_cleared_bits(const struct agreement *agreement)
{
    const struct hf_comm *comm = agreement->comm;
    return agreement->flag ? (uint64_t) ~(uint32_t)*agreement->flag << shift_for(comm->group, comm->peers) : 0;
}

static void send_contribution(const struct agreement *agreement)
{
    struct hf_comm *comm = agreement->comm;
    /* Even MPIX_Comm_agree proposes a context id, so that a rank that wrongly calls MPIX_Comm_shrink in its place still
     * gets a unique id for the new communicator. */
    struct hf_vote vote = {.context = comm->context,
                           .sequence = agreement->sequence,
                           .cleared_bits = own_cleared_bits(agreement),
                           .new_context = hf_context_propose()};
    for (size_t i = 0; i < comm->failed_count; i++) {
        hf_procs_add(&vote.failed, comm->failed[i]);
        if (i < comm->acknowledged_count)
            hf_procs_add(&vote.acknowledged, comm->failed[i]);
    }
    hf_daemon_contribute(&vote, hf_comm_runs(comm));
    hf_procs_clear(&vote.failed);
    hf_procs_clear(&vote.acknowledged);
}

static void destroy(struct hf_object *object)
{
    hf_release(((struct agreement *)object)->comm);
    free(object);
}

static void describe(const struct hf_request *request, struct hf_waiting *waiting)
{
    const struct agreement *agreement = (const struct agreement *)request;
    waiting->kind = HF_WAIT_AGREEMENT;
    waiting->context = agreement->comm->context;
    waiting->collective = agreement->sequence + 1;
}

static struct agreement *open_agreement(struct hf_comm *comm, uint64_t sequence, int *flag, struct hf_comm *shrunk)
{
    static const struct hf_request_class class = {.describe = describe};
    struct agreement *agreement = hf_allocate(sizeof *agreement);
    *agreement = (struct agreement){.comm = hf_retain(comm), .sequence = sequence, .flag = flag, .shrunk = shrunk};
    hf_request_init(&agreement->request, &class, destroy);
    agreement->request.owner = &comm->object;
    hf_list_append(&undecided, &agreement->link);
    return agreement;
}

static void ask_daemons(struct agreement *agreement)
{
    struct hf_comm *comm = agreement->comm;
    hf_comm_update_failed(comm);
    /* If a process has failed, announce that this rank will start no more collectives on `comm`. Otherwise a rank that
     * had entered a collective unaware of the failure would wait for this rank for ever, and never join the
     * agreement. */
    if (comm->failed_count)
        hf_schedules_give_up(comm);
    send_contribution(agreement);
    if ((agreement->awaits_daemon = agreement->is_blocking))
        hf_progress_expect_daemon(true);
}

static void on_allreduce_over(struct hf_request *allreduce)
{
    struct agreement *agreement = allreduce->listener;
    bool has_failed = allreduce->error;
    hf_release(allreduce);
    agreement->allreduce = NULL;
    if (has_failed && !agreement->is_decided) {
        ask_daemons(agreement);
        return;
    }
    const struct ballot *all = has_failed ? &agreement->decision : &agreement->all;
    struct hf_vote result = {.context = agreement->comm->context,
                             .sequence = agreement->sequence,
                             .cleared_bits = all->cleared_bits,
                             .new_context = all->new_context};
    if (!has_failed)
        hf_settled_keep(agreement->comm, &result, agreement->own.mark, all->mark);
    HF_CRASH_POINT("agree.settled");
    decide(agreement, &result);
}

/* A rank whose allreduce fails gives it up, which ends every other rank's too. */
static struct hf_request *start_allreduce(struct agreement *agreement)
{
    struct hf_comm *comm = agreement->comm;
    struct hf_team team = hf_schedule_begin_agreement(comm, agreement->sequence, HF_NONBLOCKING(&agreement->allreduce));
    agreement->own =
        (struct ballot){own_cleared_bits(agreement), comm->rank ? 0 : hf_context_propose(), hf_settled_mark(comm)};
    hf_plan_allreduce(&team, &agreement->own,
                      HF_DATA(&agreement->all, sizeof agreement->all / sizeof(uint64_t), HF_TYPE(MPI_UINT64_T)),
                      HF_OP(MPI_BOR));
    if (hf_schedule_finish(team.schedule))
        hf_schedules_give_up(comm);
    return agreement->allreduce;
}

static int start(struct hf_comm *comm, int *flag, struct hf_comm *shrunk, struct hf_request **request)
{
    hf_daemon_check();
    struct agreement *agreement = open_agreement(comm, comm->agreements_made++, flag, shrunk);
    agreement->is_blocking = !request;
    hf_statistics.agreements++;
    if (shrunk)
        hf_recovery_begin();
    hf_comm_update_failed(comm);
    struct hf_request *allreduce = !comm->failed_count && hf_comm_may_settle(comm) ? start_allreduce(agreement) : NULL;
    if (allreduce) {
        allreduce->listener = agreement;
        allreduce->on_complete = on_allreduce_over;
    } else {
        ask_daemons(agreement);
    }
    HF_CRASH_POINT("agree.contributed");
    if (allreduce && allreduce->complete)
        on_allreduce_over(allreduce);
    if (request) {
        *request = &agreement->request;
        return MPI_SUCCESS;
    }
    HF_WAIT_FOR(&agreement->request, false);
    int error = agreement->request.error ? hf_comm_explain(comm, agreement->request.error) : MPI_SUCCESS;
    hf_release(agreement);
    return error;
}

int hf_comm_agree(struct hf_comm *comm, int *flag, struct hf_request **request)
{
    return start(comm, flag, NULL, request);
}

int hf_comm_shrink(struct hf_comm *comm, MPI_Comm *shrunk, struct hf_request **request)
{
    /* Store the handle now, not at completion, so that a language binding can convert it as soon as the call
     * returns. */
    struct hf_comm *reserved = hf_comm_reserve(comm);
    *shrunk = hf_handle_of(reserved, MPI_COMM_NULL);
    return start(comm, NULL, reserved, request);
}

static struct hf_request *begin_confirmation(struct hf_comm *comm, uint64_t sequence)
{
    struct agreement *agreement = open_agreement(comm, sequence, NULL, NULL);
    send_contribution(agreement);
    return &agreement->request;
}

static void end_confirmation(struct hf_request *confirmation)
{
    hf_list_remove(&((struct agreement *)confirmation)->link);
    hf_release(confirmation);
}

/* Ends the allreduces that have a dead member, without waiting for a rank that needed that member to give up. */
static void on_peer_gone(HF_UNUSED struct hf_peer *peer)
{
    HF_LIST_EACH (agreement, &undecided, struct agreement, link) {
        hf_comm_update_failed(agreement->comm);
        if (agreement->allreduce && agreement->comm->failed_count)
            hf_schedules_give_up(agreement->comm);
    }
}

void hf_agreements_start(void)
{
    hf_peers_listen(on_peer_gone);
    static const struct hf_confirmer confirmer = {begin_confirmation, end_confirmation};
    hf_schedules_confirm_with(&confirmer);
    hf_daemon_on_decided(on_decided);
}

void hf_agreements_contribute_again(void)
{
    hf_settled_hand_over_all();
    HF_LIST_EACH (agreement, &undecided, struct agreement, link)
        if (!agreement->allreduce)
            send_contribution(agreement);
}
