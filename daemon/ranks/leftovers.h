/* Handles "leftovers": processes that a rank leaves running after a normal exit, such as a compressor of its output.
 * They get the job's grace period to finish. For those in the rank's process group, the period begins at that rank's
 * exit. For any others, it begins at the exit of the job's last rank on this node. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

/* Begins to wait for the processes that an exited rank has left. `group` is the rank's process group, or 0 if it has
 * none. If the rank did not end well, kills the group at once instead. */
void hf_leftovers_adopt(struct hf_job *job, pid_t group, bool ended_well);

/* Whether the job may still have leftover processes. Call once none of its ranks runs here. If the result is true,
 * hf_ranks_check_drained is called later, when the leftovers have gone. */
bool hf_leftovers_remain(struct hf_job *job);

/* Kills the leftovers in the exited ranks' process groups, and stops waiting. Leftovers outside those groups are killed
 * when the job is over (reaper.h). */
void hf_leftovers_kill(struct hf_job *job);

void hf_leftovers_serialize(struct hf_archive *archive, struct hf_job *job);
