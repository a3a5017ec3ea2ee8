#include "daemon/ranks/finalize.h"

#include "daemon/coordinator/job_requests.h"
#include "daemon/protocol/agreement.h"
#include "daemon/ranks/control_block.h"
#include "daemon/record/connected.h"
#include "proto/base/crash_point.h"

static void publish(const struct hf_rank *rank)
{
    Hf__ProcFinalized *fact = HF_MESSAGE(ProcFinalized, proc_finalized, .proc = rank->proc->id, .how = rank->finalize);
    hf_job_publish(rank->job->id, HF_JOB_FACT(FINALIZED, .finalized = fact));
    HF_CRASH_POINT("job.rank_finalized");
}

void hf_finalize_request(struct hf_rank *rank, const Hf__Finalize *request)
{
    if (request->n_group % 2 || (request->waits && rank->called_finalize)) {
        hf_rank_kill(rank, "it sent its daemon a malformed request");
        return;
    }
    hf_message_free(rank->finalize);
    rank->finalize = hf_message_copy(request);
    if (!request->waits)
        return;
    rank->called_finalize = true;
    rank->finalized = request->for_good;
    publish(rank);
}

void hf_finalize_announce(struct hf_rank *rank)
{
    if (rank->finalized)
        return;
    rank->finalized = true;
    if (rank->finalize) {
        rank->finalize->waits = false;
        rank->finalize->idle = rank->finalize->for_good = true;
    }
    publish(rank);
}

void hf_finalize_tell(struct hf_rank *rank, const struct hf_proc *other)
{
    const Hf__Finalize *how = other->finalize;
    if (!other->finalized && (!how || other->in_finalize || other->lost))
        return;
    Hf__Left *left = HF_MESSAGE(Left, left, .proc = hf_connected_id_in(rank->job, other),
                                .stage = !other->finalized    ? HF__LEFT__STAGE__BACK
                                         : other->in_finalize ? HF__LEFT__STAGE__FINALIZING
                                                              : HF__LEFT__STAGE__GONE);
    if (how && !other->node_lost && hf_runs_contain(HF_RUNS_OF(how), hf_connected_id_in(other->world->job, rank->proc)))
        left->farewell = how->farewell;
    hf_notify(rank, HF_NOTICE(LEFT, .left = left));
}

static void tell_watchers(const struct hf_proc *proc)
{
    const struct hf_job *job = proc->world->job;
    for (uint32_t mailbox = 0; mailbox < job->rank_count; mailbox++)
        if (!job->ranks[mailbox]->finalized && hf_procs_contain(job->ranks[mailbox]->watched, proc->id))
            hf_finalize_tell(job->ranks[mailbox], proc);
    hf_connected_proc_changed(proc);
}

static void release(const struct hf_world *world)
{
    struct hf_job *job = world->job;
    struct hf_procs waiting = {0};
    for (uint32_t id = world->first; id < world->first + world->size; id++) {
        struct hf_proc *proc = job->procs[id];
        while (proc->successor)
            proc = proc->successor;
        if (!proc->in_finalize)
            continue;
        proc->in_finalize = false;
        proc->finalized = proc->finalize->for_good;
        tell_watchers(proc);
        if (proc->local)
            hf_procs_add(&waiting, proc->id);
    }
    /* Last, so that a rank that goes on to a session knows who else can. */
    for (size_t i = 0; i < waiting.count; i++)
        hf_notify(job->procs[waiting.ids[i]]->local, HF_NOTICE(WORLD_FINALIZED, .world_finalized = HF_EMPTY));
    hf_procs_clear(&waiting);
}

static void stop_awaiting(struct hf_proc *proc)
{
    struct hf_world *world = proc->original->world;
    world->working -= !proc->done_working;
    bool was_last = !proc->done_working && !world->working;
    proc->done_working = true;
    /* What a program does after MPI_Finalize, such as deleting its restart files, presumes that all went well. */
    if (was_last && !world->job->ending && !world->job->restarting && !proc->retired)
        release(world);
}

void hf_finalize_apply(struct hf_proc *proc, const Hf__Finalize *how)
{
    struct hf_job *job = proc->world->job;
    const struct hf_job_request *spawn = proc->original->world->job_request;
    if (proc->lost)
        return;
    hf_message_free(proc->finalize);
    proc->finalize = how ? hf_message_copy(how) : NULL;
    proc->in_finalize = how && how->waits;
    proc->finalized = !how || how->idle;
    /* A helper that ends before the process that spawned it does not show that the job ran to its end. */
    if (spawn && hf_proc_holds_slot(job->procs[spawn->message->proc]))
        hf_proc_write_off(proc);
    tell_watchers(proc);
    hf_agreements_reconsider(hf_daemon.cluster);
    stop_awaiting(proc);
}

void hf_finalize_proc_gone(struct hf_proc *proc)
{
    /* Its farewell may have gone down with the node. */
    if (proc->finalized && proc->node_lost)
        tell_watchers(proc);
    stop_awaiting(proc);
}

void hf_finalize_await_replacement(struct hf_proc *replacement)
{
    replacement->original->world->working++;
}
