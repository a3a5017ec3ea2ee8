#include "daemon/record/restart.h"

#include <signal.h>

#include "daemon/record/names.h"
#include "daemon/record/outcome.h"
#include "daemon/record/requests.h"
#include "daemon/record/roster.h"
#include "daemon/record/snapshots.h"
#include "proto/wire/policy.h"

enum {
    QUIET_MS = 10 * 60 * 1000,
    /* Even a job that makes progress gets only so many restarts or repairs in a row that are less than QUIET_MS apart:
     * UNQUIET_FACTOR times --max-restarts, and at least LEAST_UNQUIET_LIMIT. A new checkpoint counts as progress, so a
     * program that checkpoints the same state before each crash would otherwise restart for ever. */
    UNQUIET_FACTOR = 10,
    LEAST_UNQUIET_LIMIT = 100,
    SIGNAL_STATUS_BASE = 128,
    NODE_LOSS = 1,
    /* A job that fails to start this often in a row is not tried on more nodes. */
    START_TRIES = 4,
    /* A failure to start that comes this long after the last restart begins a new row. */
    START_MS = 60 * 1000,
};

uint32_t hf_proc_status(struct hf_proc proc)
{
    const Hf__Span *state = proc.state;
    if (state->signal || state->code)
        return state->signal ? SIGNAL_STATUS_BASE + state->signal : state->code;
    return state->cut_short || (state->lost && !state->exited) ? SIGNAL_STATUS_BASE + SIGKILL : 0;
}

/* An exit code above 128 counts as a kill, since that is how a wrapper script reports that a signal killed its
 * child. */
bool hf_proc_was_killed(struct hf_proc proc)
{
    uint32_t status = hf_proc_status(proc);
    return (status > SIGNAL_STATUS_BASE && status < SIGNAL_STATUS_BASE + NSIG) || proc.state->cause;
}

struct hf_proc hf_record_first_lost(const Hf__Record *record)
{
    return record->has_first_lost ? hf_record_proc(record, record->first_lost) : (struct hf_proc){0};
}

/* Returns a bit that stands for this kind of failure, so that a repeated failure can be recognized. Bit 0 means a
 * node's loss. For any other failure, the exit status chooses the bit. */
static uint64_t kind_of(const Hf__Record *record, struct hf_proc failed)
{
    if (!failed.count || record->node_is_stopping || (failed.state->node_lost && !failed.state->signal))
        return NODE_LOSS;
    /* Use the exit status only under a policy that restarts. A repair may be decided before the status is known. */
    uint32_t status = hf_spec_restarts(record->spec) ? hf_proc_status(failed) : 0;
    return (uint64_t)2 << status % 63;
}

static bool has_been_quiet(const Hf__Recoveries *recoveries, uint64_t time_ms)
{
    return time_ms >= recoveries->last_ms + QUIET_MS;
}

static uint32_t count_without_progress(const Hf__Recoveries *recoveries, uint64_t kind, uint64_t time_ms)
{
    bool progress = recoveries->has_new_checkpoint || !(recoveries->failure_kinds & kind) ||
                    (kind == NODE_LOSS && has_been_quiet(recoveries, time_ms));
    return progress ? 0 : recoveries->without_progress;
}

bool hf_recovery_is_allowed(const Hf__Record *record, struct hf_proc failed, uint64_t time_ms)
{
    const Hf__Recoveries *recoveries = record->recoveries;
    uint64_t limit = record->spec->max_restarts;
    return count_without_progress(recoveries, kind_of(record, failed), time_ms) < limit &&
           (has_been_quiet(recoveries, time_ms) ||
            recoveries->without_quiet_time < HF_MAX(UNQUIET_FACTOR * limit, LEAST_UNQUIET_LIMIT));
}

void hf_recovery_count(struct hf_step *step, struct hf_proc failed)
{
    Hf__Recoveries *recoveries = step->record->recoveries;
    uint64_t kind = kind_of(step->record, failed);
    recoveries->without_progress = count_without_progress(recoveries, kind, step->time_ms) + 1;
    recoveries->without_quiet_time = has_been_quiet(recoveries, step->time_ms) ? 1 : recoveries->without_quiet_time + 1;
    recoveries->failure_kinds = (recoveries->has_new_checkpoint ? 0 : recoveries->failure_kinds) | kind;
    recoveries->has_new_checkpoint = false;
    step->record->failures++;
    recoveries->last_ms = step->time_ms;
}

void hf_restart_begin(struct hf_step *step, bool with_node)
{
    Hf__Record *record = step->record;
    if (record->restarting || hf_record_is_ending(record))
        return;
    record->restarting = true;
    /* Tell the other daemons to restart the job, since they may not do so by themselves. One that had heard that the
     * lost node's ranks had finalized would see no failure. */
    if (with_node)
        HF_EMIT(step, PUBLISH, .message = HF_JOB_FACT(RESTARTING, .restarting = record->restarts));
    HF_EMIT(step, KILL_ALL, );
}

void hf_restart_elsewhere(struct hf_step *step, const Hf__StartFailure *failure)
{
    Hf__Record *record = step->record;
    if (failure->restarts != record->restarts || hf_record_is_ending(record) ||
        hf_spec_excludes(record->spec, failure->node))
        return;
    *HF_APPEND(record->start_failures, record->n_start_failures) = hf_message_copy(failure);
    *HF_APPEND(record->spec->excluded, record->spec->n_excluded) = hf_format("%s", failure->node);
    hf_outcome_start_failed(step, failure);
    record->start_retries *= step->time_ms < record->restarted_ms + START_MS;
    record->retries_start = true;
    hf_restart_begin(step, false);
}

void hf_restart_follow(struct hf_step *step, uint32_t restarts)
{
    if (restarts != step->record->restarts)
        return;
    if (step->record->finished)
        hf_outcome_publish_end(step);
    else
        hf_restart_begin(step, false);
}

/* While a node shuts down, that is taken for the cause even of a process's own exit. */
static bool is_planned(const Hf__Record *record)
{
    return record->snapshots->is_moving || record->node_is_stopping;
}

enum hf_restart_prospect hf_restart_prospect(const Hf__Record *record, uint64_t time_ms)
{
    struct hf_proc failed = hf_record_first_lost(record);
    if (record->retries_start)
        return record->start_retries + 1 < START_TRIES ? HF_WILL_RESTART : HF_OUT_OF_RESTARTS;
    if (is_planned(record))
        return HF_WILL_RESTART;
    if (failed.count && !hf_proc_was_killed(failed))
        return HF_CHOSE_TO_END;
    return hf_recovery_is_allowed(record, failed, time_ms) ? HF_WILL_RESTART : HF_OUT_OF_RESTARTS;
}

static void retire_all(struct hf_step *step)
{
    Hf__Record *record = step->record;
    if (!is_planned(record) && !record->retries_start)
        hf_recovery_count(step, hf_record_first_lost(record));
    record->start_retries = record->retries_start ? record->start_retries + 1 : 0;
    record->retries_start = false;
    record->restarted_ms = step->time_ms;
    HF_EACH_RUN_TO_CHANGE (proc, step, record->world_first, UINT32_MAX)
        hf_change(proc)->retired = !proc.state->forgotten;
    record->restarting = record->node_is_stopping = record->has_first_lost = false;
    record->least_status = record->forgotten_status = record->written_off_count = 0;
    record->n_reported_deadlocked = record->n_reported_stopped = 0;
    record->restarts++;
    hf_snapshots_restart(step);
    hf_requests_drop(record);
    hf_names_drop(record);
    HF_EMIT(step, RESTARTED, );
}

void hf_restart_apply(struct hf_step *step, const Hf__Launch *launch)
{
    Hf__Record *record = step->record;
    if (record->finished) {
        hf_snapshots_choose_roster(record);
    } else {
        retire_all(step);
        record->world_first = record->proc_count;
    }
    hf_roster_launch(step, record->snapshots->roster, launch);
}
