/* Submits the job, and stands for it: its output, input, signals and status. If the daemon that it is attached to
 * dies, it attaches through another of a private cluster, or follows the job when its standing daemon is back. */
#pragma once

#include "launcher/mpiexec/options.h"

/* Starts things on the default loop. The process exits with the job's status. */
void hf_session_start(struct hf_options *options);

/* 0 until the daemon has accepted the job. */
uint64_t hf_session_job(void);
