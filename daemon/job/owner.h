/* Acting as a job's owner. A standing daemon that is root does so; any other is the owner already. */
#pragma once

#include "daemon/job/job.h"

/* The user whom the job's processes and files need a switch to, or NULL. */
const Hf__Owner *hf_owner_to_become(const struct hf_job *job);

/* For a child between fork and exec. Accepts NULL. Fails with errno. */
bool hf_owner_become(const Hf__Owner *owner);

/* Calls `work` in a thread of its own that has only the owner's rights, and then `done` on the loop. So one job's slow
 * disk holds up no other's. `work` gets an errno if it does not have those rights, and must then only clean up. */
void hf_owner_run(const struct hf_job *job, void (*work)(void *data, int problem), void (*done)(void *data),
                  void *data);
