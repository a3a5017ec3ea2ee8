/* What the user is told of a job: one line for each failure, and its exit status. */
#pragma once

#include "daemon/record/job.h"
#include "proto/base/procs.h"

/* Call when a process has been lost or has exited. */
void hf_outcome_proc_changed(struct hf_job *job, struct hf_proc *proc);

/* Call before the policy is applied. `lost` are the processes that had not finished there. */
void hf_outcome_node_lost(struct hf_job *job, const Hf__Member *node, const char *verdict, struct hf_procs lost);
void hf_outcome_ending(struct hf_job *job, const Hf__JobEnding *ending);

void hf_outcome_disconnected_abort(struct hf_job *job, const Hf__ProcAborted *aborted);

/* `waiter`, or with NULL an agreement, waited for a process that had finalized. */
void hf_outcome_missed(struct hf_job *job, struct hf_proc *proc, const struct hf_proc *waiter);

/* These two go only to the record of events, since the failure's own line has said what comes next. */
void hf_outcome_restarted(struct hf_job *job);
void hf_outcome_replaced(struct hf_job *job, const struct hf_proc *replacement);

void hf_outcome_warn(struct hf_job *job, const char *text);

/* For a finished job. */
uint32_t hf_outcome_status(const struct hf_job *job);

/* As a shell would report it. */
uint32_t hf_outcome_status_of(const struct hf_proc *proc);
