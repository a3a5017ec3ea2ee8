/* Brings back a private cluster's lost hosts. The coordinator keeps trying to start a new daemon on each, through the
 * launch agent (such as ssh). Once that daemon has joined the cluster, the job can use the host's slots again. */
#pragma once

#include "daemon/job/job.h"

/* Starts watching for the job's lost hosts. `setup` is the Setup that this daemon was started with, and must stay
 * valid. Does nothing under the `abort` policy, or with no launch agent. */
void hf_recall_start(const struct hf_job *job, const Hf__Setup *setup);
