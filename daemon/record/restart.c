#include "daemon/record/restart.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/coordinator/job_requests.h"
#include "daemon/coordinator/names.h"
#include "daemon/place/slots.h"
#include "daemon/ranks/ranks.h"
#include "daemon/record/history.h"
#include "daemon/record/outcome.h"
#include "daemon/record/world.h"
#include "proto/base/crash_point.h"

enum {
    QUIET_MS = 10 * 60 * 1000,
    /* Without a quiet time among them, for a program that checkpoints the same state before each crash. */
    UNQUIET_FACTOR = 10,
    LEAST_UNQUIET_LIMIT = 100,
    SIGNAL_STATUS_BASE = 128,
    NODE_LOSS = 1,
};

/* One bit: the first for a node's loss, and the others by signal. */
static uint64_t kind_of(const struct hf_job *job, const struct hf_proc *failed)
{
    if (!failed || job->node_is_stopping || (failed->node_lost && !failed->signal))
        return NODE_LOSS;
    /* A repair does not wait for the exit, and so for the signal. */
    uint32_t status = job->spec->policy == HF__POLICY__POLICY_RESTART ? hf_outcome_status_of(failed) : 0;
    return (uint64_t)2 << status % 63;
}

static bool has_been_quiet(const struct hf_job *job)
{
    return hf_history_now_ms() >= job->last_recovery_ms + QUIET_MS;
}

static uint32_t recoveries_without_progress(const struct hf_job *job, uint64_t kind)
{
    bool progress =
        job->has_new_checkpoint || !(job->failure_kinds & kind) || (kind == NODE_LOSS && has_been_quiet(job));
    return progress ? 0 : job->recoveries;
}

bool hf_recovery_is_allowed(const struct hf_job *job, const struct hf_proc *failed)
{
    uint64_t limit = job->spec->max_restarts;
    return recoveries_without_progress(job, kind_of(job, failed)) < limit &&
           (has_been_quiet(job) || job->unquiet_recoveries < HF_MAX(UNQUIET_FACTOR * limit, LEAST_UNQUIET_LIMIT));
}

void hf_recovery_count(struct hf_job *job, const struct hf_proc *failed)
{
    uint64_t kind = kind_of(job, failed);
    job->recoveries = recoveries_without_progress(job, kind) + 1;
    job->unquiet_recoveries = has_been_quiet(job) ? 1 : job->unquiet_recoveries + 1;
    job->failure_kinds = (job->has_new_checkpoint ? 0 : job->failure_kinds) | kind;
    job->has_new_checkpoint = false;
    job->last_recovery_ms = hf_history_now_ms();
}

void hf_restart_begin(struct hf_job *job, bool with_node)
{
    if (job->restarting || hf_job_is_ending(job))
        return;
    job->restarting = true;
    /* The others may have heard that the node's ranks had finalized, and see no loss. */
    if (with_node)
        hf_job_publish(job->id, HF_JOB_FACT(RESTARTING, .restarting = job->restarts));
    hf_ranks_kill(job);
    HF_CRASH_POINT("restart.ranks_killed");
}

void hf_restart_follow(struct hf_job *job, uint32_t restarts)
{
    if (restarts != job->restarts)
        return;
    if (job->finished)
        hf_job_end(job, hf_outcome_status(job), "", 0);
    else
        hf_restart_begin(job, false);
}

/* A wrapper script passes a signal on as a status. */
bool hf_proc_was_killed(const struct hf_proc *proc)
{
    uint32_t status = hf_outcome_status_of(proc);
    return (status > SIGNAL_STATUS_BASE && status < SIGNAL_STATUS_BASE + NSIG) || proc->cause;
}

/* A program that chose to exit would do so again, unless a node's shutdown made it. */
static bool was_killed(const struct hf_job *job)
{
    return !job->first_lost || job->node_is_stopping || hf_proc_was_killed(job->first_lost);
}

const char *hf_restart_prospect(const struct hf_job *job)
{
    static char text[96];
    if (!was_killed(job))
        return "ending the job, which only a signal or a lost node restarts";
    if (hf_recovery_is_allowed(job, job->first_lost))
        snprintf(text, sizeof text, "restarting the job (restart %u)", job->restarts + 1);
    else
        snprintf(text, sizeof text, "ending the job, which has reached --max-restarts %u", job->spec->max_restarts);
    return text;
}

Hf__Decision *hf_restart_decide(struct hf_job *job)
{
    for (; job->first_running < job->proc_count; job->first_running++)
        if (!job->procs[job->first_running]->exited && !job->procs[job->first_running]->node_lost)
            return NULL;
    char *problem = NULL;
    Hf__Decision *decision = HF_NEW_MESSAGE(Decision, decision, );
    if (was_killed(job) && hf_recovery_is_allowed(job, job->first_lost))
        problem = hf_slots_for_restart(job, decision);
    HF_CRASH_POINT("restart.ruled");
    decision->restart = decision->n_launches;
    if (!decision->restart) {
        uint32_t status = job->first_lost ? hf_outcome_status_of(job->first_lost) : 0;
        decision->ending =
            hf_message_copy(HF_MESSAGE(JobEnding, job_ending, .status = HF_MAX(status, 1), .reason = problem));
    }
    free(problem);
    return decision;
}

void hf_restart_apply(struct hf_job *job, const Hf__Launch *launch)
{
    uint32_t first = job->proc_count;
    if (!job->finished) {
        for (uint32_t id = job->world->first; id < first; id++)
            job->procs[id]->retired = true;
        hf_recovery_count(job, job->first_lost);
        job->restarting = job->node_is_stopping = false;
        job->first_lost = NULL;
        job->least_status = 0;
        job->written_off_count = 0;
        job->restarts++;
        hf_outcome_restarted(job);
        hf_ranks_forget(job);
        hf_job_requests_drop(job);
        hf_names_drop(job);
        hf_map_clear(&job->revokes);
    }
    const struct hf_world *world = hf_world_add(job, launch, job->world->apps);
    if (!job->finished)
        job->world = world;
    HF_CRASH_POINT("restart.launching");
    hf_worlds_launch(job, first);
}
