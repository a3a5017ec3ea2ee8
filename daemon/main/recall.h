/* Bringing back a private cluster's lost hosts. The oldest member starts a new daemon on each through the agent, again
 * and again, and that joins the cluster. The job then finds the host's slots free. */
#pragma once

#include "daemon/job/job.h"

/* `setup` is this daemon's own, and must last. Does nothing for a job that a loss would end, or without an agent. */
void hf_recall_start(const struct hf_job *job, const Hf__Setup *setup);
