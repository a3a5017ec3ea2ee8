#include "daemon/record/policy.h"

#include <signal.h>

#include "daemon/protocol/agreement.h"
#include "daemon/ranks/control_block.h"
#include "daemon/ranks/finalize.h"
#include "daemon/ranks/held_ends.h"
#include "daemon/ranks/pmix.h"
#include "daemon/ranks/ranks.h"
#include "daemon/record/connected.h"
#include "daemon/record/disconnected.h"
#include "daemon/record/outcome.h"
#include "daemon/record/record.h"
#include "daemon/record/restart.h"
#include "proto/base/crash_point.h"

static void begin_ending(struct hf_job *job)
{
    job->ending = true;
    hf_held_ends_release(job);
    hf_ranks_kill(job);
}

void hf_record_end(struct hf_job *job, const Hf__JobEnding *ending)
{
    hf_outcome_ending(job, ending);
    if (!ending->signal || ending->signal == SIGKILL || job->ending || job->restarting) {
        begin_ending(job);
    } else if (!job->in_grace) {
        job->in_grace = true;
        job->stopped = false;
        hf_held_ends_release(job);
        hf_ranks_cancel(job, (int)ending->signal);
    }
}

static void mark_drained(struct hf_job *job, struct hf_proc *proc)
{
    job->undrained_count -= !proc->drained;
    proc->drained = true;
}

static void mark_lost(struct hf_job *job, struct hf_proc *proc)
{
    proc->lost = true;
    proc->finalized &= !proc->in_finalize;
    proc->in_finalize = false;
    proc->cancelled |= hf_job_is_ending(job) || job->restarting;
    hf_proc_write_off(proc);
}

static void tell_survivors(struct hf_job *job, struct hf_procs lost, bool with_node)
{
    Hf__Lost *notice = HF_MESSAGE(Lost, lost, .n_procs = lost.count, .procs = lost.ids, .with_node = with_node);
    hf_notify_all(job, HF_NOTICE(LOST, .lost = notice), NULL);
    HF_CRASH_POINT("verdict.posted");
    hf_pmix_tell_lost(job, lost);
    hf_agreements_reconsider(hf_daemon.cluster);
}

/* Whether the ranks hear of this loss and go on. During the grace period they do, so that each can still save. */
static bool is_outlived(const struct hf_job *job, const struct hf_proc *proc)
{
    if (job->spec->policy == HF__POLICY__POLICY_CONTINUE || job->in_grace)
        return true;
    return hf_proc_is_disconnected(proc) &&
           (job->spec->policy == HF__POLICY__POLICY_ABORT || proc->cancelled || !hf_proc_was_killed(proc));
}

/* Returns whether the ranks go on. If not, the caller must call `fail_run`. */
static bool take_loss(struct hf_job *job, struct hf_proc *proc)
{
    bool outlived = is_outlived(job, proc);
    if (outlived && job->spec->policy != HF__POLICY__POLICY_CONTINUE && !job->in_grace)
        hf_disconnected_end(proc);
    else if (!job->first_lost && !hf_job_is_ending(job))
        job->first_lost = proc;
    return outlived;
}

static void fail_run(struct hf_job *job, bool with_node)
{
    if (job->spec->policy == HF__POLICY__POLICY_RESTART)
        hf_restart_begin(job, with_node);
    else if (!job->ending)
        begin_ending(job);
}

/* Only its exit tells whether a disconnected process was killed, which restarts the job, or gave up by itself. */
static bool awaits_status(const struct hf_job *job, const struct hf_proc *proc)
{
    return job->spec->policy == HF__POLICY__POLICY_RESTART && proc->lost && !proc->done_working && !proc->exited &&
           hf_proc_is_disconnected(proc);
}

static void apply_policy(struct hf_job *job, struct hf_proc *lost)
{
    if (!take_loss(job, lost))
        fail_run(job, false);
    else if (!job->ending)
        tell_survivors(job, (struct hf_procs){&lost->id, 1}, false);
    hf_finalize_proc_gone(lost);
}

void hf_policy_lose(struct hf_job *job, struct hf_proc *proc)
{
    if (proc->lost || proc->retired)
        return;
    mark_lost(job, proc);
    hf_connected_proc_changed(proc);
    if (!awaits_status(job, proc))
        apply_policy(job, proc);
}

/* No other process needs this one any more, so under `abort` they may finish. Returns whether the job must restart. */
static bool cut_short(struct hf_job *job, struct hf_proc *proc)
{
    proc->cut_short = true;
    if (job->spec->policy != HF__POLICY__POLICY_RESTART || hf_job_is_ending(job))
        return false;
    job->first_lost = job->first_lost ? job->first_lost : proc;
    return true;
}

void hf_record_node_lost(struct hf_job *job, const Hf__Member *node, const char *verdict)
{
    struct hf_procs dead = {0}, unfinished = {0};
    bool run_fails = false;
    for (uint32_t id = 0; id < job->proc_count; id++) {
        struct hf_proc *proc = job->procs[id];
        if (hf_proc_node(proc) != node->id)
            continue;
        /* One that exited before anyone used MPI is lost only if someone does. */
        bool in_mpi = (!proc->finalized || proc->in_finalize) && (!proc->exited || job->uses_mpi);
        bool is_news = !proc->retired && (proc->lost ? awaits_status(job, proc) : in_mpi || !proc->drained);
        proc->node_lost = true;
        mark_drained(job, proc);
        if (is_news && (in_mpi || proc->lost)) {
            mark_lost(job, proc);
            run_fails |= !take_loss(job, proc);
        } else if (is_news) {
            run_fails |= cut_short(job, proc);
        }
        hf_connected_proc_changed(proc);
        if (is_news)
            hf_procs_add(&unfinished, id);
        if (proc->lost && !proc->retired)
            hf_procs_add(&dead, id);
    }
    hf_outcome_node_lost(job, node, verdict, unfinished);
    if (run_fails)
        fail_run(job, true);
    else if (dead.count && !job->ending && !job->restarting)
        tell_survivors(job, dead, true);
    for (size_t i = 0; i < unfinished.count; i++)
        hf_finalize_proc_gone(job->procs[unfinished.ids[i]]);
    hf_procs_clear(&dead);
    hf_procs_clear(&unfinished);
}

void hf_policy_mpi_used(struct hf_job *job)
{
    job->uses_mpi = true;
    /* A process that exited without MPI is missed now. Its daemon could not say so if it is gone too. */
    for (uint32_t id = job->world->first; id < job->proc_count; id++) {
        struct hf_proc *proc = job->procs[id];
        if (proc->exited && !proc->finalized && !proc->cancelled && !proc->lost) {
            hf_policy_lose(job, proc);
            hf_outcome_proc_changed(job, proc);
        }
    }
}

void hf_policy_proc_lost(struct hf_job *job, struct hf_proc *proc, const char *cause)
{
    if (*cause && !proc->cause)
        proc->cause = hf_format("%s", cause);
    hf_policy_lose(job, proc);
    hf_outcome_proc_changed(job, proc);
}

void hf_policy_proc_exited(struct hf_job *job, struct hf_proc *proc, const Hf__ProcExited *exited)
{
    bool awaited = awaits_status(job, proc);
    proc->exited = true;
    proc->exit_order = job->exited_count++;
    proc->code = exited->code;
    proc->signal = exited->signal;
    proc->cancelled |= exited->cancelled && !proc->lost;
    if (!proc->finalized && !proc->lost)
        hf_connected_proc_changed(proc);
    if (awaited && !proc->retired)
        apply_policy(job, proc);
    else if (!proc->finalized && (job->in_grace || !proc->cancelled) && (proc->signal || job->uses_mpi))
        hf_policy_lose(job, proc);
    else if (proc->signal && !proc->lost && !proc->cancelled && !proc->retired && cut_short(job, proc))
        fail_run(job, false);
    hf_finalize_proc_gone(proc);
    hf_outcome_proc_changed(job, proc);
}

void hf_policy_proc_aborted(struct hf_job *job, struct hf_proc *proc, const Hf__ProcAborted *aborted)
{
    if (proc->retired || proc->cancelled) {
        if (proc->local && !proc->local->exited)
            hf_rank_signal(proc->local, SIGKILL);
    } else if (job->spec->policy == HF__POLICY__POLICY_RESTART && job->node_is_stopping && !job->in_grace) {
        /* It may only have seen what the ranks on that node did about their SIGTERM. */
        if (proc->local && !proc->local->exited)
            hf_rank_kill(proc->local, "it aborted while a node was shutting down");
    } else if (hf_proc_is_disconnected(proc) && !job->ending) {
        hf_outcome_disconnected_abort(job, aborted);
        hf_disconnected_end(proc);
    } else {
        hf_record_end(job, HF_MESSAGE(JobEnding, job_ending, .status = aborted->status, .reason = aborted->reason));
    }
}

void hf_policy_node_drained(struct hf_job *job, uint64_t node)
{
    for (uint32_t id = 0; id < job->proc_count; id++)
        if (hf_proc_node(job->procs[id]) == node && job->procs[id]->exited)
            mark_drained(job, job->procs[id]);
}
