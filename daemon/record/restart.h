/* Implements the `restart` policy, and the --max-restarts limit, which counts both restarts and repairs. When a process
 * is lost, every daemon kills its ranks. Once all have exited, the coordinator decides either to launch the job's
 * MPI_COMM_WORLD again or to end the job. */
#pragma once

#include "daemon/record/step.h"

/* Begins a restart, because a process has been lost. `with_node` says that its node was lost too. */
void hf_restart_begin(struct hf_step *step, bool with_node);

/* Joins a restart that another daemon has begun. `restarts` is that daemon's count of earlier restarts. The call does
 * nothing if this daemon's count differs, since that restart is then not the next one. */
void hf_restart_follow(struct hf_step *step, uint32_t restarts);

void hf_restart_apply(struct hf_step *step, const Hf__Launch *launch);

enum hf_restart_prospect {
    HF_WILL_RESTART,
    HF_CHOSE_TO_END, /* the process exited by itself, and would do so again after a restart */
    HF_OUT_OF_RESTARTS,
};

enum hf_restart_prospect hf_restart_prospect(const Hf__Record *record, uint64_t time_ms);

/* The process's exit status as a shell would report it: its code, or 128 plus the signal. */
uint32_t hf_proc_status(struct hf_proc proc);

/* Whether an ended process was killed (by a signal, its daemon or its node's loss) rather than exiting by itself. */
bool hf_proc_was_killed(struct hf_proc proc);

/* The process whose failure ends or restarts the job. Its count is 0 if there is none. */
struct hf_proc hf_record_first_lost(const Hf__Record *record);

/* A "recovery" is a restart or a repair. The first function says whether --max-restarts allows another, and the second
 * counts one. `failed` is the lost process, or has a `count` of 0 if a node was lost.
 *
 * The count goes back to 0 when the job makes progress. Progress is a new checkpoint, a kind of failure that the job
 * has not had since its last checkpoint, or a node's loss after 10 minutes (QUIET_MS) without a recovery. */
bool hf_recovery_is_allowed(const Hf__Record *record, struct hf_proc failed, uint64_t time_ms);
void hf_recovery_count(struct hf_step *step, struct hf_proc failed);

/* Keeps the job off a node on which it could not start, and restarts it. */
void hf_restart_elsewhere(struct hf_step *step, const Hf__StartFailure *failure);
