/* Finds the deadlocks and hangs that the wait-for graph proves. `holdfast why` may guess, but these results get
 * processes killed, so any wait that might end by itself is assumed to end. */
#pragma once

#include "daemon/admin/waits.h"

/* Whether the rank is in a blocking wait, according to both its mailbox and its progress thread's answer. */
bool hf_sample_is_waiting(const Hf__RankSample *sample);

/* The `suspects` that can never go on, even if every other process does. The caller clears the set.
 *
 * A survey is not an atomic snapshot. The result is therefore valid only if the suspects were found blocked in an
 * earlier survey, and have been idle since that survey began. */
struct hf_procs hf_blocked_for_ever(const struct hf_job *job, const struct hf_survey *survey, struct hf_procs suspects);

/* `silent` holds processes that make no MPI calls. Returns those for which another process has been waiting for at
 * least `waited_ms`. The caller clears the set. */
struct hf_procs hf_blocked_by(const struct hf_job *job, const struct hf_survey *survey, struct hf_procs silent,
                              uint64_t waited_ms);
