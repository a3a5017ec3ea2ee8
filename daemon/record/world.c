#include "daemon/record/world.h"

#include <signal.h>
#include <stdlib.h>

#include "daemon/protocol/agreement.h"
#include "daemon/ranks/ranks.h"
#include "daemon/record/history.h"
#include "daemon/record/journal.h"
#include "daemon/record/outcome.h"
#include "daemon/record/record.h"

struct hf_world *hf_world_add(struct hf_job *job, const Hf__Launch *launch, Hf__App *const *apps)
{
    struct hf_world *world = hf_allocate(sizeof *world);
    *world = (struct hf_world){.job = job, .launch = hf_message_copy(launch), .first = job->proc_count};
    hf_list_append(&job->worlds, &world->link);
    world->apps = apps ? apps : world->launch->apps;
    for (size_t i = 0; i < world->launch->n_placements; i++) {
        const Hf__Placement *placement = world->launch->placements[i];
        for (uint32_t k = 0; k < placement->count; k++) {
            struct hf_proc proc = {.id = job->proc_count, .world = world, .placement = placement};
            *HF_APPEND(job->procs, job->proc_count) = hf_duplicate(&proc, sizeof proc);
            job->procs[proc.id]->original = job->procs[proc.id];
        }
        world->size += placement->count;
    }
    world->working = world->size;
    job->undrained_count += world->size;
    hf_agreements_reconsider(hf_daemon.cluster);
    return world;
}

void hf_worlds_free(struct hf_job *job)
{
    for (uint32_t id = 0; id < job->proc_count; id++) {
        free(job->procs[id]->cause);
        hf_message_free(job->procs[id]->finalize);
        free(job->procs[id]);
    }
    free(job->procs);
    HF_LIST_EACH (world, &job->worlds, struct hf_world, link) {
        hf_message_free(world->launch);
        free(world);
    }
}

/* A launch can cross with the end of the job's last process. This daemon has closed the job, so the others must. */
static void disown(struct hf_job *job, uint32_t first)
{
    job->status = hf_outcome_status(job);
    job->has_status = true;
    hf_job_end(job, job->status, "", 0);
    for (uint32_t id = first; id < job->proc_count; id++) {
        Hf__ProcExited *exited = HF_MESSAGE(ProcExited, proc_exited, .proc = id, .cancelled = true);
        if (hf_proc_node(job->procs[id]) == hf_daemon.self->id)
            hf_job_publish(job->id, HF_JOB_FACT(EXITED, .exited = exited));
    }
    hf_job_publish(job->id, HF_JOB_FACT(DRAINED, .drained = HF_EMPTY));
}

void hf_worlds_launch(struct hf_job *job, uint32_t first)
{
    if (job->finished) {
        disown(job, first);
        return;
    }
    hf_journal_launched(job, first);
    hf_ranks_launch(job, first);
    /* A node may have been evicted since they were placed. */
    hf_record_view_changed(job);
    hf_history_record(job);
}

void hf_world_abandon(struct hf_job *job, const struct hf_world *world)
{
    for (uint32_t id = world->first; id < world->first + world->size; id++) {
        struct hf_proc *proc = job->procs[id];
        hf_proc_write_off(proc);
        proc->retired = true;
        if (proc->local && !proc->local->exited) {
            proc->local->cancelled = true;
            hf_rank_signal(proc->local, SIGKILL);
        }
    }
}
