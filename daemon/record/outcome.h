/* What the user is told of a job: one line for each failure, and its exit status. */
#pragma once

#include "daemon/record/step.h"

/* Call when processes have been lost or have exited. */
void hf_outcome_proc_changed(struct hf_step *step, struct hf_proc proc);

/* Call before the policy is applied. `lost` are the processes that had not finished on the node. */
void hf_outcome_node_lost(struct hf_step *step, const char *verdict, struct hf_runs lost);
void hf_outcome_ending(struct hf_step *step, const Hf__JobEnding *ending);

/* Has every daemon end the job, with the status that it has here. */
void hf_outcome_publish_end(struct hf_step *step);

void hf_outcome_disconnected_abort(struct hf_step *step, struct hf_proc proc, const Hf__Aborted *aborted);

/* Warns that `waiter` waited for `proc`, which had finalized. If `waiter.count` is 0, an agreement waited. */
void hf_outcome_missed(struct hf_step *step, struct hf_proc proc, struct hf_proc waiter);

void hf_outcome_restarted(struct hf_step *step);
void hf_outcome_replaced(struct hf_step *step, struct hf_proc replacement);
void hf_outcome_warn(struct hf_step *step, const char *text);

/* Saves what the processes contribute to the job's exit status, before the record forgets them. */
void hf_outcome_forget(Hf__Record *record, struct hf_proc proc);

/* The exit status of a finished job. */
uint32_t hf_outcome_status(const Hf__Record *record);

/* Restarts and repairs are only for `holdfast events`, since the failure's own line has said what comes next. */
static inline bool hf_event_is_shown_with_output(const Hf__Event *event)
{
    return event->kind != HF__EVENT__KIND__RESTART && event->kind != HF__EVENT__KIND__REPAIR;
}
