#include "daemon/record/disconnected.h"

/* Walks from the process's own world up through the worlds that spawned it. Returns the first that has disconnected
 * from its parents, or NULL. */
static const Hf__World *disconnected_world(struct hf_proc proc)
{
    const Hf__World *world = hf_proc_original(proc).world;
    while (world->request && !world->disconnected && !proc.state->forgotten)
        world = (proc = hf_record_proc(proc.record, world->parent)).world;
    return world->request && world->disconnected ? world : NULL;
}

bool hf_proc_is_disconnected(struct hf_proc proc)
{
    return disconnected_world(proc);
}

void hf_disconnected_end(struct hf_step *step, struct hf_proc failed)
{
    const Hf__World *world = disconnected_world(failed);
    Hf__Cause *cause = HF_MESSAGE(Cause, cause, .text = "a process that it was connected to failed");
    HF_EACH_RUN_TO_CHANGE (proc, step, world->first, UINT32_MAX) {
        if (proc.state->exited || proc.state->lost || proc.state->cancelled || disconnected_world(proc) != world)
            continue;
        hf_change(proc)->cancelled = true;
        HF_EMIT_FOR(step, KILL, proc, .message = cause);
    }
}
