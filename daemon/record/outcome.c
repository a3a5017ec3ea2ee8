#include "daemon/record/outcome.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/record/disconnected.h"
#include "daemon/record/restart.h"
#include "daemon/record/snapshots.h"
#include "proto/base/text.h"
#include "proto/wire/policy.h"

enum { EVENT_LIMIT = 100000, STACK_LIMIT = 16, FRAME_LIMIT = 100 };

#define DISCONNECTED_END "it had disconnected, so its parents go on"
#define KIND(NAME) HF__EVENT__KIND__##NAME

/* Reports an event, and keeps it in the record. Frees `text`. `node` names the node that the event is about, or is
 * NULL. */
static void add_event(struct hf_step *step, Hf__Event__Kind kind, const char *node, char *text)
{
    Hf__Record *record = step->record;
    /* Events are listed by time, but their times come from different nodes' clocks. So never date an event before the
     * previous one. */
    uint64_t time_ms = HF_MAX(step->time_ms, record->n_events ? record->events[record->n_events - 1]->time_ms : 0);
    hf_make_printable(text);
    Hf__Event *event = HF_MESSAGE(Event, event, .text = text, .kind = kind, .job = record->id, .time_ms = time_ms,
                                  .node = (char *)node);
    HF_EMIT(step, EVENT, .message = event);
    if (record->n_events < EVENT_LIMIT)
        *HF_APPEND(record->events, record->n_events) = hf_message_copy(event);
    free(text);
}

void hf_outcome_warn(struct hf_step *step, const char *text)
{
    add_event(step, KIND(WARNING), NULL, hf_format("%s", text));
}

void hf_outcome_restarted(struct hf_step *step, uint64_t snapshot)
{
    uint32_t restarts = step->record->restarts;
    add_event(step, KIND(RESTART), NULL,
              !snapshot ? hf_format("the job restarted (restart %u)", restarts)
              : step->record->snapshots->is_moving
                  ? hf_format("the job moves, from snapshot %" PRIu64, snapshot)
                  : hf_format("the job went back to snapshot %" PRIu64 " (restart %u)", snapshot, restarts));
}

void hf_outcome_start_failed(struct hf_step *step, const Hf__StartFailure *failure)
{
    add_event(step, KIND(RESTART), failure->node, hf_format("%s; trying other nodes", failure->reason));
}

void hf_outcome_parked(struct hf_step *step)
{
    add_event(step, KIND(WARNING), NULL,
              hf_format("the job was saved to make room for one of a higher priority, and is in the queue again"));
}

void hf_outcome_replaced(struct hf_step *step, struct hf_proc replacement)
{
    const char *node = hf_proc_node_name(replacement);
    add_event(step, KIND(REPAIR), node,
              hf_format("rank %u was replaced by a new process on %s", hf_proc_known_rank(replacement), node));
}

static bool has_survivor(const Hf__Record *record)
{
    return record->written_off_count < record->proc_count - record->world_first;
}

/* Says whether the job will restart or end, for a line that reports a failure. The caller frees the text. */
static char *describe_restart(const struct hf_step *step)
{
    switch (hf_restart_prospect(step->record, step->time_ms)) {
    case HF_WILL_RESTART:
        return hf_format("%s (restart %u)",
                         hf_snapshots_will_restore(step->record) ? "rolling the job back" : "restarting the job",
                         step->record->restarts + 1);
    case HF_CHOSE_TO_END:
        return hf_format("ending the job, which only a signal or a lost node restarts");
    default:
        return hf_format("ending the job, which has reached --max-restarts %u", step->record->spec->max_restarts);
    }
}

/* Says what happens to the job now that `proc` has failed. The caller frees the text. */
static char *what_next(const struct hf_step *step, struct hf_proc proc)
{
    const Hf__Record *record = step->record;
    if (record->in_grace)
        return hf_format("the job was already ending");
    if (record->spec->policy == HF__POLICY__POLICY_CONTINUE)
        return hf_format(has_survivor(record) ? "the job continues" : "no rank is left");
    if (proc.state->lost && !record->has_first_lost && hf_proc_is_disconnected(proc))
        return hf_format(DISCONNECTED_END);
    if (hf_spec_restarts(record->spec))
        return describe_restart(step);
    if (!record->has_first_lost)
        return hf_format("the other ranks may finish, but the job has failed");
    return hf_format("ending the job (to outlive failures, use --on-failure continue or --on-failure restart)");
}

static char *describe_end(struct hf_proc proc)
{
    const Hf__Span *state = proc.state;
    if (state->cause)
        return hf_format("was killed: %s", proc.record->causes[state->cause - 1]);
    if (state->signal)
        return hf_format("was killed by signal %u (%s)", state->signal, strsignal((int)state->signal));
    if (state->exited && !state->code && hf_proc_is_adopted(proc))
        return hf_format("ended without finalizing MPI");
    return state->exited ? hf_format("exited with status %u without finalizing MPI", state->code) : hf_format("died");
}

static const char *spawned_or_not(struct hf_proc proc)
{
    return hf_proc_is_spawned(proc) ? "spawned " : "";
}

void hf_outcome_crashed(struct hf_step *step, struct hf_proc proc, const Hf__Crash *crash)
{
    Hf__Record *record = step->record;
    uint64_t hash = hf_hash_text(0, crash->stack);
    for (size_t i = 0; i < record->n_reported_stacks; i++)
        if (record->reported_stacks[i] == hash)
            return;
    if (proc.state->forgotten || record->n_reported_stacks == STACK_LIMIT)
        return;
    *HF_APPEND(record->reported_stacks, record->n_reported_stacks) = hash;
    add_event(step, KIND(WARNING), NULL,
              hf_format("%srank %u on %s got %s, in:", spawned_or_not(proc), hf_proc_known_rank(proc),
                        hf_proc_node_name(proc), crash->cause));
    const char *frame = crash->stack, *next;
    for (int count = 0; *frame && count < FRAME_LIMIT; count++, frame = next) {
        /* A recursion's frames are given once. */
        size_t length = strcspn(frame, "\n"), times = 1;
        for (next = frame + length + !!frame[length]; !strncmp(next, frame, length + 1) && *next; next += length + 1)
            times++;
        add_event(step, KIND(WARNING), NULL,
                  hf_format(times > 1 ? "    %.*s (%zu times)" : "    %.*s", (int)length, frame, times));
        if (!strncmp(frame, "main ", strlen("main ")))
            break;
    }
}

void hf_outcome_proc_changed(struct hf_step *step, struct hf_proc procs)
{
    const Hf__Span *state = procs.state;
    if (state->reported || state->cancelled || state->retired || step->record->in_grace ||
        !(state->exited || state->node_lost) || !(state->lost || state->signal))
        return;
    hf_change(procs)->reported = true;
    char *end = describe_end(procs), *next = what_next(step, procs);
    for (struct hf_proc proc = procs; proc.id < procs.id + procs.count; proc.id++)
        add_event(step, KIND(RANK_LOST), hf_proc_node_name(proc),
                  hf_format("%srank %u on %s %s%s; %s", spawned_or_not(proc), hf_proc_known_rank(proc),
                            hf_proc_node_name(proc), end, state->lost ? "" : " after it had finalized MPI", next));
    free(next);
    free(end);
}

void hf_outcome_node_lost(struct hf_step *step, const char *verdict, struct hf_runs lost)
{
    struct hf_runs ranks = {0};
    HF_RUNS_EACH (run, lost) {
        HF_EACH_RUN_TO_CHANGE (proc, step, run.first, run.end) {
            hf_runs_add(&ranks, hf_proc_known_rank(proc), proc.count);
            hf_change(proc)->reported = true;
        }
    }
    struct hf_buffer list = {0};
    HF_RUNS_EACH (run, ranks) {
        hf_buffer_print(&list, "%s%u", list.size ? "," : "", run.first);
        if (run.end - run.first > 1)
            hf_buffer_print(&list, "-%u", run.end - 1);
    }
    char *text = hf_buffer_to_text(&list);
    if (lost.count && !step->record->ending) {
        struct hf_proc first = hf_record_proc(step->record, lost.values[0]);
        char *next = what_next(step, first);
        add_event(step, KIND(NODE_LOST), hf_proc_node_name(first),
                  hf_format("node %s was lost with rank%s %s: %s; %s", hf_proc_node_name(first),
                            hf_runs_size(lost) > 1 ? "s" : "", text, verdict, next));
        free(next);
    }
    free(text);
    hf_runs_clear(&ranks);
}

void hf_outcome_ending(struct hf_step *step, const Hf__JobEnding *ending)
{
    Hf__Record *record = step->record;
    if (record->ending)
        return;
    record->status = record->has_status ? record->status : ending->status;
    record->end = record->has_status ? record->end : ending->end;
    record->has_status = true;
    if (*ending->reason && !(record->in_grace && ending->signal))
        add_event(step, KIND(ENDING), NULL, hf_format("%s; ending the job", ending->reason));
}

void hf_outcome_publish_end(struct hf_step *step)
{
    Hf__JobEnding *ending = HF_MESSAGE(JobEnding, job_ending, .status = hf_outcome_status(step->record));
    HF_EMIT(step, PUBLISH, .message = HF_JOB_FACT(ENDING, .ending = ending));
}

void hf_outcome_disconnected_abort(struct hf_step *step, struct hf_proc proc, const Hf__Aborted *aborted)
{
    Hf__Record *record = step->record;
    record->least_status = record->least_status ? record->least_status : aborted->status;
    add_event(step, KIND(RANK_LOST), hf_proc_node_name(proc),
              hf_format("in a spawned process, %s; " DISCONNECTED_END, aborted->reason));
}

void hf_outcome_missed(struct hf_step *step, struct hf_proc proc, struct hf_proc waiter)
{
    Hf__Record *record = step->record;
    if (proc.state->retired || proc.id < record->world_first || hf_record_is_ending(record) || record->restarting)
        return;
    /* If a rank waited for the finalized process, make the job's exit status nonzero, except under --on-failure
     * continue. If only an agreement waited (`waiter.count` is 0), leave the status alone: the agreement completes
     * without the process. */
    if (waiter.count && record->spec->policy != HF__POLICY__POLICY_CONTINUE)
        record->least_status = HF_MAX(record->least_status, 1);
    if (proc.state->missed)
        return;
    hf_change(proc)->missed = true;
    char *who = waiter.count ? hf_format("%srank %u was", spawned_or_not(waiter), hf_proc_known_rank(waiter))
                             : hf_format("others were");
    if (proc.state->forgotten)
        add_event(step, KIND(WARNING), NULL, hf_format("%s waiting for a spawned process that ended long ago", who));
    else
        add_event(step, KIND(WARNING), hf_proc_node_name(proc),
                  hf_format("%srank %u on %s finalized MPI while %s waiting for it", spawned_or_not(proc),
                            hf_proc_known_rank(proc), hf_proc_node_name(proc), who));
    free(who);
}

/* What the process contributes to the exit status of a job that ran to its end. Under `continue`, a lost or killed
 * process contributes 0: the survivors' statuses say whether the job succeeded. */
static uint32_t share_of_status(struct hf_proc proc)
{
    const Hf__Span *state = proc.state;
    bool continues = proc.record->spec->policy == HF__POLICY__POLICY_CONTINUE;
    if (state->retired || (state->lost && (continues || state->cancelled)))
        return 0;
    if (continues && (state->signal == SIGKILL || (state->cut_short && !state->signal && !state->code)))
        return 0;
    return HF_MAX(hf_proc_status(proc), (uint32_t)state->lost);
}

static void take_if_earlier(struct hf_proc proc, uint32_t *status, uint32_t *exit_order)
{
    if (share_of_status(proc) && (!*status || proc.state->exit_order < *exit_order)) {
        *status = share_of_status(proc);
        *exit_order = proc.state->exit_order;
    }
}

void hf_outcome_forget(Hf__Record *record, struct hf_proc proc)
{
    take_if_earlier(proc, &record->forgotten_status, &record->forgotten_exit_order);
    record->forgotten_lost += proc.state->lost && !proc.state->cancelled ? proc.count : 0;
}

uint32_t hf_outcome_status(const Hf__Record *record)
{
    if (record->has_status)
        return record->status;
    if (record->has_first_lost && (record->ending || !has_survivor(record)))
        return HF_MAX(hf_proc_status(hf_record_first_lost(record)), 1);
    uint32_t status = record->forgotten_status, exit_order = record->forgotten_exit_order;
    HF_EACH_RUN (proc, record, record->world_first, UINT32_MAX)
        take_if_earlier(proc, &status, &exit_order);
    return status ? status : record->least_status;
}

Hf__JobInfo__End hf_outcome_end(const Hf__Record *record)
{
    return record->end ? record->end : hf_outcome_status(record) ? HF_END(FAILED) : HF_END(SUCCEEDED);
}

const char *hf_outcome_reason(const Hf__Record *record)
{
    for (size_t i = hf_outcome_status(record) ? record->n_events : 0; i--;) {
        Hf__Event__Kind kind = record->events[i]->kind;
        if (kind == KIND(ENDING) || kind == KIND(RANK_LOST) || kind == KIND(NODE_LOST))
            return record->events[i]->text;
        if (kind == KIND(RESTART) || kind == KIND(REPAIR))
            break;
    }
    return "";
}

Hf__Finished hf_outcome_finished(const Hf__Record *record)
{
    return *HF_MESSAGE(Finished, finished, .status = hf_outcome_status(record),
                       .had_snapshot = record->spec->logs_files || record->snapshots->last_version,
                       .checkpoint_directory = record->spec->checkpoint_directory,
                       .undo_directory = record->spec->undo_directory);
}
