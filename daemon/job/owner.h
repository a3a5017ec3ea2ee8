/* Acting as a job's owner. A standing daemon that runs as root switches user; any other daemon is the owner already. */
#pragma once

#include "daemon/job/job.h"

/* The user to switch to for the job's processes and files, or NULL if no switch is needed. */
const Hf__Owner *hf_owner_to_become(const struct hf_job *job);

/* Switches to the owner's uid and groups, in a child between fork and exec. Does nothing if `owner` is NULL. Returns
 * false with errno set on failure. */
bool hf_owner_become(const Hf__Owner *owner);

/* Calls `work` in a new thread that has only the owner's rights, and then `done` on the event loop. Each call has its
 * own thread, so one job's slow disk cannot hold up another job. If starting the thread or switching user fails, `work`
 * is still called, with the errno as `problem`, and must then only clean up. */
void hf_owner_run_as(const Hf__Owner *owner, void (*work)(void *data, int problem), void (*done)(void *data),
                     void *data);

static inline void hf_owner_run(const struct hf_job *job, void (*work)(void *data, int problem),
                                void (*done)(void *data), void *data)
{
    hf_owner_run_as(hf_owner_to_become(job), work, done, data);
}
