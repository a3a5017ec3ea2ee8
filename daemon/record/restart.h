/* The `restart` policy, and the limit that restarts share with repairs. At a loss every daemon kills its ranks. When
 * all have exited, a decision launches the job's own ranks anew, or ends the job. */
#pragma once

#include "daemon/record/step.h"

/* Begins a restart, because a process has been lost. `with_node` says that its node was lost too. */
void hf_restart_begin(struct hf_step *step, bool with_node);

/* Joins a restart that another daemon has begun. `restarts` is how many that daemon had counted before it. */
void hf_restart_follow(struct hf_step *step, uint32_t restarts);

void hf_restart_apply(struct hf_step *step, const Hf__Launch *launch);

enum hf_restart_prospect {
    HF_WILL_RESTART,
    HF_CHOSE_TO_END, /* a program that chose to exit would do so again */
    HF_OUT_OF_RESTARTS,
};

enum hf_restart_prospect hf_restart_prospect(const Hf__Record *record, uint64_t time_ms);

/* The process's exit status as a shell would report it: its code, or 128 plus the signal. */
uint32_t hf_proc_status(struct hf_proc proc);

/* Whether a process that is gone did not end by its own choice. */
bool hf_proc_was_killed(struct hf_proc proc);

/* The process whose failure ends or restarts the job. Its count is 0 if there is none. */
struct hf_proc hf_record_first_lost(const Hf__Record *record);

/* These check and count a recovery (a restart or a repair) against --max-restarts. `failed` is the lost process, or has
 * a `count` of 0 if a node was lost. Counting starts again after progress: a new checkpoint, a kind of failure that the
 * job has not had since its last checkpoint, or a node's loss after QUIET_MS without a recovery. */
bool hf_recovery_is_allowed(const Hf__Record *record, struct hf_proc failed, uint64_t time_ms);
void hf_recovery_count(struct hf_step *step, struct hf_proc failed);
