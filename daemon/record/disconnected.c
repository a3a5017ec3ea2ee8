#include "daemon/record/disconnected.h"

#include "daemon/coordinator/job_requests.h"
#include "daemon/ranks/rank.h"

/* The nearest world that has disconnected, among the process's own and its ancestors. */
static const struct hf_world *disconnected_world(const struct hf_proc *proc)
{
    const struct hf_world *world = proc->original->world;
    while (world->job_request && !world->disconnected)
        world = world->job->procs[world->job_request->message->proc]->original->world;
    return world->job_request ? world : NULL;
}

bool hf_proc_is_disconnected(const struct hf_proc *proc)
{
    return disconnected_world(proc);
}

void hf_disconnected_end(const struct hf_proc *failed)
{
    const struct hf_world *world = disconnected_world(failed);
    for (uint32_t id = world->first; id < world->job->proc_count; id++) {
        struct hf_proc *proc = world->job->procs[id];
        if (proc->exited || proc->lost || proc->cancelled || disconnected_world(proc) != world)
            continue;
        proc->cancelled = true;
        if (proc->local && !proc->local->exited)
            hf_rank_kill(proc->local, "a process that it was connected to failed");
    }
}
