/* A cgroup for each job, on a standing daemon that may make them, and the limit on a job's memory. Without a cgroup,
 * the daemon enforces that limit by looking at the ranks now and then. */
#pragma once

#include "daemon/ranks/rank.h"

/* Moves the daemon to a cgroup of its own, below the one that it was started in, so that it may make others. Call it
 * before the daemon has children. */
void hf_cgroups_start(const char *node);

/* Makes the job's cgroup, or adjusts its limits to the number of ranks. Returns a descriptor of its cgroup.procs, which
 * the caller closes, or -1. */
int hf_cgroup_prepare(struct hf_job *job);

/* Sets the cause of the rank's death, if the kernel has just killed a process of the job for want of memory. */
void hf_cgroup_explain_kill(struct hf_rank *rank);

void hf_cgroup_tick(struct hf_job *job);

/* Kills all that is left in the job's cgroup, and removes that. */
void hf_cgroup_release(struct hf_job *job);
