/* The `restart` policy, and the limit that restarts share with repairs. At a loss every daemon kills its ranks. When
 * all have exited, a decision launches the job's own ranks anew, or ends the job. */
#pragma once

#include "daemon/record/job.h"

/* A process has been lost. */
void hf_restart_begin(struct hf_job *job, bool with_node);

/* Another daemon has begun. */
void hf_restart_follow(struct hf_job *job, uint32_t restarts);

/* What will come of it, in words that last until the next call. */
const char *hf_restart_prospect(const struct hf_job *job);

/* NULL while a process still runs. The caller frees the message. */
Hf__Decision *hf_restart_decide(struct hf_job *job);
void hf_restart_apply(struct hf_job *job, const Hf__Launch *launch);

/* Whether a process that is gone did not end by its own choice. */
bool hf_proc_was_killed(const struct hf_proc *proc);

/* `failed` is the process whose loss the recovery is for, or NULL for a node's. The count starts again after progress:
 * a new checkpoint, a kind of failure that the job has not met since its last one, or a node's loss after a quiet time.
 */
bool hf_recovery_is_allowed(const struct hf_job *job, const struct hf_proc *failed);
void hf_recovery_count(struct hf_job *job, const struct hf_proc *failed);
