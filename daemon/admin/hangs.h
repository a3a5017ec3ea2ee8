/* Detects that a job hangs: reports a deadlock or a stopped rank after a minute, and applies --hang-timeout.
 *
 * Each daemon checks its own ranks periodically, without disturbing them. While any rank has waited long or is stopped,
 * its daemon sends `long_wait` to the job's *watcher*: the first of the job's nodes that is not lost. The watcher then
 * takes surveys, publishes its reports as facts, and sends `hung` to the node of a process that is to be killed. If the
 * watcher is lost, the next node takes over, and needs none of the old watcher's state. */
#pragma once

#include "daemon/job/job.h"

void hf_hangs_start(const struct hf_job *job);

/* Stops watching a job that has finished or is being forgotten. It may be called twice. */
void hf_hangs_stop(const struct hf_job *job);

/* Restarts the timing of waits. Call it when the user suspends the job, so that the pause is not taken for a hang. */
void hf_hangs_job_stopped(const struct hf_job *job);

void hf_hangs_receive(const struct hf_job *job, const Hf__JobMessage *message);
