/* The `restart` policy, and the limit that restarts share with repairs. At a loss every daemon kills its ranks. When
 * all have exited, a decision launches the job's own ranks anew, or ends the job. */
#pragma once

#include "daemon/record/step.h"

/* A process has been lost. */
void hf_restart_begin(struct hf_step *step, bool with_node);

/* Another daemon has begun. */
void hf_restart_follow(struct hf_step *step, uint32_t restarts);

void hf_restart_apply(struct hf_step *step, const Hf__Launch *launch);

enum hf_restart_prospect {
    HF_WILL_RESTART,
    HF_CHOSE_TO_END, /* a program that chose to exit would do so again */
    HF_OUT_OF_RESTARTS,
};

enum hf_restart_prospect hf_restart_prospect(const Hf__Record *record, uint64_t time_ms);

/* As a shell would report it. */
uint32_t hf_proc_status(struct hf_proc proc);

/* Whether a process that is gone did not end by its own choice. */
bool hf_proc_was_killed(struct hf_proc proc);

/* The process whose failure ends or restarts the job. Its count is 0 if there is none. */
struct hf_proc hf_record_first_lost(const Hf__Record *record);

/* `failed` is the process whose loss the recovery is for, with a count of 0 for a node's. The count of recoveries
 * starts again after progress: a new checkpoint, a kind of failure that the job has not met since its last one, or a
 * node's loss after a quiet time. */
bool hf_recovery_is_allowed(const Hf__Record *record, struct hf_proc failed, uint64_t time_ms);
void hf_recovery_count(struct hf_step *step, struct hf_proc failed);
