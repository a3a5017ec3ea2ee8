#include "daemon/record/finalize.h"

#include <assert.h>

static void release(struct hf_step *step, const Hf__World *world)
{
    struct hf_runs waiting = {0};
    HF_EACH_RUN_TO_CHANGE (member, step, world->first, world->first + world->size) {
        struct hf_proc proc = member.state->successor ? hf_step_proc(step, hf_proc_newest(member).id) : member;
        if (!proc.state->in_finalize)
            continue;
        hf_change(proc)->in_finalize = false;
        hf_change(proc)->finalized = proc.state->for_good;
        HF_EMIT_FOR(step, FINALIZING, proc, );
        hf_runs_add(&waiting, proc.id, proc.count);
    }
    /* Let the ranks return from MPI_Finalize only after the loop above has updated every process. A rank may start an
     * MPI session as soon as it returns, and must then know which other processes have finalized for good. */
    HF_RUNS_EACH (run, waiting)
        HF_EMIT(step, RELEASED, .first = run.first, .count = run.end - run.first);
    hf_runs_clear(&waiting);
}

static void stop_awaiting(struct hf_step *step, struct hf_proc proc)
{
    if (proc.state->done_working)
        return;
    hf_change(proc)->done_working = true;
    /* A retired process is from before a restart or from a failed spawn, so no one waits for it. Its original world may
     * no longer be in the record. */
    if (proc.state->retired)
        return;
    Hf__World *world = hf_change_world(hf_proc_original(proc).world);
    assert(world->working >= proc.count);
    world->working -= proc.count;
    /* Do not let MPI_Finalize return in a job that is ending or restarting: the program would take that for success,
     * and might delete its restart files. */
    if (!world->working && !step->record->ending && !step->record->restarting)
        release(step, world);
}

void hf_finalize_apply(struct hf_step *step, struct hf_proc proc, const Hf__Finalized *how)
{
    /* Ignore the fact if the process is gone, or if the fact is a repeat. It may come twice: merged with other nodes'
     * facts by the coordinator, and broadcast by the process's own daemon. */
    if (proc.state->lost || proc.state->exited || (how->waits && proc.state->called_finalize))
        return;
    Hf__Span *state = hf_change(proc);
    state->called_finalize |= how->waits;
    state->in_finalize = how->waits;
    state->finalized = how->idle;
    state->for_good = how->for_good;
    state->farewell = how->farewell;
    /* Do not count a spawned process as a survivor if it finalizes while its parent still runs. Otherwise the job could
     * exit with status 0 although all of its own ranks later died. */
    const Hf__JobRequest *spawn = hf_proc_original(proc).world->request;
    if (spawn && hf_proc_holds_slot(hf_record_proc(step->record, spawn->proc)))
        hf_step_write_off(step, proc);
    HF_EMIT_FOR(step, FINALIZING, proc, );
    stop_awaiting(step, proc);
}

void hf_finalize_proc_gone(struct hf_step *step, struct hf_proc proc)
{
    /* A finalizing process sends its peers a last "farewell" frame. That frame may have been lost with the node, so
     * tell the peers to stop waiting for it. */
    if (proc.state->finalized && proc.state->node_lost)
        HF_EMIT_FOR(step, FINALIZING, proc, );
    stop_awaiting(step, proc);
}
