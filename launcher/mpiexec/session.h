/* Submits the job, and relays its output, input, signals and exit status. If the daemon that mpiexec is attached to
 * dies, mpiexec attaches to another daemon in a private cluster. On a standing cluster, it waits for a restart of the
 * same daemon. */
#pragma once

#include "launcher/mpiexec/options.h"

/* Starts the session on libuv's default loop. The process later exits with the job's status. */
void hf_session_start(struct hf_options *options);

/* Returns the job's id, or 0 until the daemon has accepted the job. */
uint64_t hf_session_job(void);
