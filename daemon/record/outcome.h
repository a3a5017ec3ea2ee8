/* Works out what the user is told about a job: one line for each failure, and the job's exit status. */
#pragma once

#include "control.pb-c.h"
#include "daemon/record/step.h"

#define HF_END(NAME) HF__JOB_INFO__END__##NAME

/* Reports to the user that the processes have failed, unless they have not failed or have already been reported. Call
 * it when processes have been lost or have exited. */
void hf_outcome_proc_changed(struct hf_step *step, struct hf_proc proc);

/* Reports a node's loss to the user. Call it before the job begins to end or restart for that loss. `lost` are the
 * processes that had not finished on the node. */
void hf_outcome_node_lost(struct hf_step *step, const char *verdict, struct hf_runs lost);
void hf_outcome_ending(struct hf_step *step, const Hf__JobEnding *ending);

/* Publishes a fact that makes every daemon end the job, with the exit status that this daemon has worked out. */
void hf_outcome_publish_end(struct hf_step *step);

void hf_outcome_disconnected_abort(struct hf_step *step, struct hf_proc proc, const Hf__Aborted *aborted);

/* Warns that `waiter` waited for `proc`, which had already finalized. A `waiter.count` of 0 means that an agreement,
 * such as MPIX_Comm_agree, waited for `proc`. */
void hf_outcome_missed(struct hf_step *step, struct hf_proc proc, struct hf_proc waiter);

/* Shows the stack of a process that has crashed, unless an equal one has been shown. */
void hf_outcome_crashed(struct hf_step *step, struct hf_proc proc, const Hf__Crash *crash);

void hf_outcome_restarted(struct hf_step *step, uint64_t snapshot); /* `snapshot` is 0 for the job's start */
void hf_outcome_replaced(struct hf_step *step, struct hf_proc replacement);
void hf_outcome_start_failed(struct hf_step *step, const Hf__StartFailure *failure);
void hf_outcome_parked(struct hf_step *step);
void hf_outcome_warn(struct hf_step *step, const char *text);

/* Saves what the processes contribute to the job's exit status, before the record forgets them. */
void hf_outcome_forget(Hf__Record *record, struct hf_proc proc);

/* The exit status of a finished job. */
uint32_t hf_outcome_status(const Hf__Record *record);
Hf__Finished hf_outcome_finished(const Hf__Record *record);
Hf__JobInfo__End hf_outcome_end(const Hf__Record *record);

/* The line that reported the failure or the end of a job that did not succeed. It may be empty. */
const char *hf_outcome_reason(const Hf__Record *record);

/* Whether the event is printed with the job's output. Restarts and repairs appear only in `holdfast events`, since the
 * line that reported the failure has already said what happens next. */
static inline bool hf_event_is_shown_with_output(const Hf__Event *event)
{
    return event->kind != HF__EVENT__KIND__RESTART && event->kind != HF__EVENT__KIND__REPAIR;
}
