/* Processes that ranks leave running after a normal exit, such as a compressor of their output. They get the job's
 * grace period. It counts from the rank's exit for those in its process group, and otherwise from the exit of this
 * node's last rank. */
#pragma once

#include "daemon/job/job.h"

/* Watches the process group of a rank that has exited (0 for none). Kills the group at once unless `ended_well`. */
void hf_leftovers_adopt(struct hf_job *job, pid_t group, bool ended_well);

/* Whether leftover processes may remain, once the job has no rank running here. If so, hf_ranks_check_drained is called
 * when they have gone. */
bool hf_leftovers_remain(struct hf_job *job);

/* Kills the ranks' process groups, and stops waiting. The reaper kills any other leftovers when the job is over. */
void hf_leftovers_kill(struct hf_job *job);
