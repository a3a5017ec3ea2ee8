/* What can be said for certain from the graph of waits. `why` may guess, but these answers end processes, so each wait
 * that might end by itself is taken to do so. */
#pragma once

#include "daemon/admin/waits.h"

/* Whether the rank was found inside a wait, and answered from there. */
bool hf_sample_is_waiting(const Hf__RankSample *sample);

/* Those of `suspects` that can never go on, if no other process is stuck. The caller clears the set.
 *
 * A survey is no snapshot. So a result holds only if the suspects are an earlier survey's result, and have been idle
 * since that survey began. */
struct hf_procs hf_blocked_for_ever(const struct hf_job *job, const struct hf_survey *survey, struct hf_procs suspects);

/* Those of `silent`, which make no MPI call, that a process has waited for since `waited_ms` ago. The caller clears
 * the set. */
struct hf_procs hf_blocked_by(const struct hf_job *job, const struct hf_survey *survey, struct hf_procs silent,
                              uint64_t waited_ms);
