#include "daemon/ranks/finalize.h"

#include "daemon/job/connected.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/farewells.h"
#include "daemon/ranks/votes.h"
#include "proto/base/crash_point.h"

static void publish(const struct hf_rank *rank, Hf__Finalized *how)
{
    hf_job_publish(rank->job, HF_JOB_FACT(FINALIZED, HF_GROUP_OF_ONE(rank->id), .finalized = how));
    HF_CRASH_POINT("job.rank_finalized");
}

void hf_finalize_request(struct hf_rank *rank, const Hf__Finalize *request)
{
    if (request->n_group % 2 || (request->waits && rank->called_finalize)) {
        hf_rank_kill(rank, "it sent its daemon a malformed request");
        return;
    }
    hf_votes_collect(rank->job, rank->id, hf_mailbox_of(rank));
    rank->farewell = request->farewell;
    hf_farewells_keep(rank->job, rank->id, HF_RUNS_OF(request));
    if (!request->waits)
        return;
    rank->called_finalize = true;
    rank->finalized = request->for_good;
    publish(rank, HF_MESSAGE(Finalized, finalized, .waits = true, .idle = request->idle, .for_good = request->for_good,
                             .farewell = request->farewell));
}

void hf_finalize_announce(struct hf_rank *rank)
{
    if (rank->finalized)
        return;
    rank->finalized = true;
    publish(rank, HF_MESSAGE(Finalized, finalized, .idle = true, .for_good = true, .farewell = rank->farewell));
}

static bool has_begun(const Hf__Span *state)
{
    return state->finalized || (state->called_finalize && !state->in_finalize && !state->lost);
}

static void tell(struct hf_rank *rank, struct hf_proc other, uint32_t farewell)
{
    Hf__Left__Stage stage = !other.state->finalized    ? HF__LEFT__STAGE__BACK
                            : other.state->in_finalize ? HF__LEFT__STAGE__FINALIZING
                                                       : HF__LEFT__STAGE__GONE;
    hf_notify(rank, HF_NOTICE(LEFT, .left = HF_MESSAGE(Left, left, .proc = hf_connected_id_in(rank->job, other),
                                                       .stage = stage, .farewell = farewell)));
}

void hf_finalize_tell(struct hf_rank *rank, struct hf_proc other)
{
    if (!has_begun(other.state))
        return;
    bool shares_memory = other.record == rank->job->record && hf_proc_node(other) == hf_daemon.self->id;
    uint32_t farewell = shares_memory || other.state->node_lost ? 0 : other.state->farewell;
    tell(rank, other, farewell);
    if (farewell)
        hf_farewells_ask(rank, other);
}

void hf_finalize_farewell_told(struct hf_job *job, const Hf__Farewell *answer)
{
    struct hf_rank *rank = hf_rank_find(job, answer->asker);
    struct hf_proc other = hf_connected_resolve(job, answer->proc);
    if (!rank || !other.count || (answer->number != other.state->farewell && !other.state->forgotten))
        return;
    hf_procs_remove_between(&rank->doubted, answer->proc, answer->proc + 1);
    if (!answer->was_sent && has_begun(other.state))
        tell(rank, other, 0);
}

void hf_finalize_tell_watchers(const struct hf_job *job, uint32_t first, uint32_t count)
{
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++) {
        struct hf_rank *rank = job->ranks[mailbox];
        struct hf_procs watched = hf_procs_between(rank->watched, first, rank->finalized ? first : first + count);
        for (size_t i = 0; i < watched.count; i++)
            hf_finalize_tell(rank, hf_job_proc(job, watched.ids[i]));
    }
}
