#include "daemon/record/policy.h"

#include <signal.h>
#include <string.h>

#include "daemon/record/disconnected.h"
#include "daemon/record/finalize.h"
#include "daemon/record/outcome.h"
#include "daemon/record/restart.h"
#include "daemon/record/snapshots.h"
#include "proto/wire/policy.h"

#define HAS_POLICY(record, NAME) ((record)->spec->policy == HF__POLICY__POLICY_##NAME)

static void begin_ending(struct hf_step *step)
{
    step->record->ending = true;
    HF_EMIT(step, KILL_ALL, );
}

void hf_policy_ending(struct hf_step *step, const Hf__JobEnding *ending)
{
    Hf__Record *record = step->record;
    hf_outcome_ending(step, ending);
    if (!ending->signal || ending->signal == SIGKILL || record->ending || record->restarting) {
        begin_ending(step);
    } else if (!record->in_grace) {
        record->in_grace = true;
        record->stopped = false;
        HF_EMIT(step, CANCEL, .number = ending->signal);
    }
}

static void mark_drained(struct hf_step *step, struct hf_proc proc)
{
    step->record->undrained_count -= proc.state->drained ? 0 : proc.count;
    hf_change(proc)->drained = true;
}

static void mark_lost(struct hf_step *step, struct hf_proc proc)
{
    Hf__Span *state = hf_change(proc);
    state->lost = true;
    state->finalized &= !state->in_finalize;
    state->in_finalize = false;
    state->cancelled |= hf_record_is_ending(step->record) || step->record->restarting;
    hf_step_write_off(step, proc);
}

static void blame(Hf__Record *record, struct hf_proc proc)
{
    if (!record->has_first_lost)
        record->first_lost = proc.id;
    record->has_first_lost = true;
}

static void tell_survivors(struct hf_step *step, struct hf_runs lost, bool with_node)
{
    HF_EMIT(step, SURVIVED, .number = with_node, .message = HF_MESSAGE(JobFact, job_fact, HF_GROUP(lost)));
}

/* Whether the other ranks are told of this process's loss and keep running. In a cancelled job's grace period they
 * always keep running, so that each can still save its state. */
static bool is_outlived(const Hf__Record *record, struct hf_proc proc)
{
    if (HAS_POLICY(record, CONTINUE) || record->in_grace)
        return true;
    return hf_proc_is_disconnected(proc) && !hf_record_is_restoring(record) &&
           (HAS_POLICY(record, ABORT) || proc.state->cancelled || !hf_proc_was_killed(proc));
}

/* Applies the failure policy to a lost process. Returns whether the other ranks go on. If they do not, the caller must
 * end or restart the job with fail_run. */
static bool take_loss(struct hf_step *step, struct hf_proc proc)
{
    Hf__Record *record = step->record;
    bool outlived = is_outlived(record, proc);
    if (outlived && !HAS_POLICY(record, CONTINUE) && !record->in_grace)
        hf_disconnected_end(step, proc);
    else if (!hf_record_is_ending(record))
        blame(record, proc);
    return outlived;
}

static void fail_run(struct hf_step *step, bool with_node)
{
    if (hf_spec_restarts(step->record->spec) || step->record->snapshots->is_moving || step->record->retries_start) {
        hf_restart_begin(step, with_node);
    } else if (!step->record->ending) {
        begin_ending(step);
        /* Tell the other daemons to end the job, since they may not do so by themselves. One that had heard that the
         * lost node's ranks had finalized would see no failure. */
        if (with_node)
            hf_outcome_publish_end(step);
    }
}

/* Whether the `restart` policy must wait for the exit status of a lost process that had disconnected from its parents.
 * Only the status tells whether the process was killed, which restarts the job, or exited by itself, which does not. */
static bool awaits_status(struct hf_proc proc)
{
    return hf_spec_restarts(proc.record->spec) && proc.state->lost && !proc.state->done_working &&
           !proc.state->exited && hf_proc_is_disconnected(proc);
}

static void apply_policy(struct hf_step *step, struct hf_proc lost)
{
    if (!take_loss(step, lost))
        fail_run(step, false);
    else if (!step->record->ending)
        tell_survivors(step, (struct hf_runs){(uint32_t[]){lost.id, lost.count}, 2}, false);
    hf_finalize_proc_gone(step, lost);
}

static void lose(struct hf_step *step, struct hf_proc proc)
{
    if (proc.state->lost || proc.state->retired)
        return;
    mark_lost(step, proc);
    HF_EMIT_FOR(step, FATE_CHANGED, proc, );
    if (!awaits_status(proc))
        apply_policy(step, proc);
}

/* Marks a process as "cut short": it was killed or lost its node, but had finalized or did not use MPI, so no other
 * rank needed it. Returns whether the job must restart. Under the other policies, even `abort`, the remaining ranks may
 * finish. */
static bool cut_short(struct hf_step *step, struct hf_proc proc)
{
    hf_change(proc)->cut_short = true;
    if (!hf_spec_restarts(step->record->spec) || hf_record_is_ending(step->record))
        return false;
    blame(step->record, proc);
    return true;
}

struct node_loss {
    struct hf_runs all, unfinished, dead;
    bool run_fails;
};

static void lose_with_node(struct hf_step *step, struct hf_proc proc, struct node_loss *loss)
{
    const Hf__Span *state = proc.state;
    /* A process that has not finalized counts as lost. If it had already exited, it counts only in a job that uses
     * MPI. */
    bool in_mpi = (!state->finalized || state->in_finalize) && (!state->exited || step->record->uses_mpi);
    bool is_news = !state->retired && (state->lost ? awaits_status(proc) : in_mpi || !state->drained);
    hf_change(proc)->node_lost = true;
    mark_drained(step, proc);
    if (is_news && (in_mpi || state->lost)) {
        mark_lost(step, proc);
        loss->run_fails |= !take_loss(step, proc);
    } else if (is_news) {
        loss->run_fails |= cut_short(step, proc);
    }
    HF_EMIT_FOR(step, FATE_CHANGED, proc, );
    hf_runs_add(&loss->all, proc.id, proc.count);
    if (is_news)
        hf_runs_add(&loss->unfinished, proc.id, proc.count);
    if (state->lost && !state->retired)
        hf_runs_add(&loss->dead, proc.id, proc.count);
}

void hf_policy_node_lost(struct hf_step *step, struct hf_runs procs, const char *verdict)
{
    struct node_loss loss = {0};
    HF_RUNS_EACH (run, procs)
        HF_EACH_RUN_TO_CHANGE (proc, step, run.first, run.end)
            if (!proc.state->node_lost && !proc.state->forgotten)
                lose_with_node(step, proc, &loss);
    hf_outcome_node_lost(step, verdict, loss.unfinished);
    HF_RUNS_EACH (run, loss.all)
        HF_EACH_RUN_TO_CHANGE (proc, step, run.first, run.end)
            hf_outcome_proc_changed(step, proc);
    if (loss.run_fails)
        fail_run(step, true);
    else if (loss.dead.count && !step->record->ending && !step->record->restarting)
        tell_survivors(step, loss.dead, true);
    HF_RUNS_EACH (run, loss.unfinished)
        HF_EACH_RUN_TO_CHANGE (proc, step, run.first, run.end)
            hf_finalize_proc_gone(step, proc);
    hf_runs_clear(&loss.all);
    hf_runs_clear(&loss.unfinished);
    hf_runs_clear(&loss.dead);
}

void hf_policy_uses_mpi(struct hf_step *step)
{
    step->record->uses_mpi = true;
    /* Now that the job uses MPI, a process that exited without using it counts as lost. Each daemon marks such
     * processes by itself, since the process's own daemon may be gone. */
    HF_EACH_RUN_TO_CHANGE (proc, step, step->record->world_first, UINT32_MAX) {
        if (proc.state->exited && !proc.state->finalized && !proc.state->cancelled && !proc.state->lost) {
            lose(step, proc);
            hf_outcome_proc_changed(step, proc);
        }
    }
}

/* Stores in the record the reason why a process was killed. Returns the value for a span's `cause`, which is the text's
 * index plus 1. */
static uint32_t add_cause(Hf__Record *record, const char *cause)
{
    if (!record->n_causes || strcmp(record->causes[record->n_causes - 1], cause))
        *HF_APPEND(record->causes, record->n_causes) = hf_format("%s", cause);
    return (uint32_t)record->n_causes;
}

void hf_policy_lost(struct hf_step *step, struct hf_proc proc, const char *cause)
{
    if (*cause && !proc.state->cause)
        hf_change(proc)->cause = add_cause(step->record, cause);
    lose(step, proc);
    hf_outcome_proc_changed(step, proc);
}

static void mark_exited(Hf__Record *record, struct hf_proc proc, const Hf__Exited *exited)
{
    Hf__Span *state = hf_change(proc);
    state->exited = true;
    state->code = exited->code;
    state->signal = exited->signal;
    state->cancelled |= exited->cancelled && !state->lost;
    /* Number the failed exits in order, since the first decides the job's status. Successful exits get no number, so
     * that their processes' states stay equal and can share a span. */
    if (state->cancelled)
        state->exit_order = UINT32_MAX;
    else if (state->code || state->signal || state->lost)
        state->exit_order = ++record->exits_ordered;
}

void hf_policy_exited(struct hf_step *step, struct hf_proc proc, const Hf__Exited *exited)
{
    const Hf__Span *state = proc.state;
    if (state->exited)
        return;
    bool awaited = awaits_status(proc);
    mark_exited(step->record, proc, exited);
    if (!state->finalized && !state->lost)
        HF_EMIT_FOR(step, FATE_CHANGED, proc, );
    if (awaited && !state->retired)
        apply_policy(step, proc);
    else if (!state->finalized && (step->record->in_grace || !state->cancelled) &&
             (state->signal || step->record->uses_mpi))
        lose(step, proc);
    else if (state->signal && !state->lost && !state->cancelled && !state->retired && cut_short(step, proc))
        fail_run(step, false);
    hf_finalize_proc_gone(step, proc);
    hf_outcome_proc_changed(step, proc);
}

void hf_policy_aborted(struct hf_step *step, struct hf_proc proc, const Hf__Aborted *aborted)
{
    const Hf__Record *record = step->record;
    if (proc.state->retired || proc.state->cancelled) {
        HF_EMIT_FOR(step, KILL, proc, );
    } else if (hf_spec_restarts(record->spec) && record->node_is_stopping && !record->in_grace) {
        /* A node is shutting down, and the abort may be just the program's reaction to the SIGTERM that was sent to
         * that node's ranks. So treat the abort as a failure, from which the job can restart. */
        HF_EMIT_FOR(step, KILL, proc,
                    .message = HF_MESSAGE(Cause, cause, .text = "it aborted while a node was shutting down"));
    } else if (hf_proc_is_disconnected(proc) && !record->ending) {
        hf_outcome_disconnected_abort(step, proc, aborted);
        hf_disconnected_end(step, proc);
    } else {
        hf_policy_ending(step, HF_MESSAGE(JobEnding, job_ending, .status = aborted->status, .reason = aborted->reason));
    }
}

void hf_policy_drained(struct hf_step *step, struct hf_proc proc)
{
    if (proc.state->exited)
        mark_drained(step, proc);
}
