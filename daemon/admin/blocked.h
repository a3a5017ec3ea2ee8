/* Finds the deadlocks and hangs that the wait-for graph proves. Processes may be killed because of these results, so,
 * unlike `holdfast why`, this code assumes that any wait that might end by itself will end. */
#pragma once

#include "daemon/admin/waits.h"

/* Whether the rank is in a blocking wait, according to both its mailbox and its progress thread's answer. */
bool hf_sample_is_waiting(const Hf__RankSample *sample);

/* Returns those of the processes `suspects` that can never go on, even if every other process does. The caller clears
 * the set.
 *
 * A survey is not an atomic snapshot. The result is therefore valid only if the suspects were found blocked in an
 * earlier survey, and have been idle since that survey began. */
struct hf_procs hf_blocked_for_ever(const struct hf_job *job, const struct hf_survey *survey, struct hf_procs suspects);

/* Returns the processes in `silent` that have kept another process waiting for at least `waited_ms`. `silent` lists the
 * processes that have stopped making MPI calls. The caller clears the result. */
struct hf_procs hf_blocked_by(const struct hf_job *job, const struct hf_survey *survey, struct hf_procs silent,
                              uint64_t waited_ms);
