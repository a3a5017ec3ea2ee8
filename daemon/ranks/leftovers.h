/* What ranks that ended well leave running, such as a compressor that still has their output. It gets the job's grace
 * period: from its rank's end if it is in the rank's process group, and otherwise from the last rank's on this node. */
#pragma once

#include "daemon/job/job.h"

/* Takes over the process group of a rank that has ended, or with 0 none. Unless it ended well, the group is killed. */
void hf_leftovers_adopt(struct hf_job *job, pid_t group, bool ended_well);

/* For a job that has no rank running here. If something is left, hf_ranks_check_drained is called when it has gone. */
bool hf_leftovers_remain(struct hf_job *job);

/* Kills the groups, and waits for nothing more. The reaper kills the rest when the job is over. */
void hf_leftovers_kill(struct hf_job *job);
