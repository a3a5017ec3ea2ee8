/* Spawned processes that have disconnected from their parents. A failure among them ends their own MPI_COMM_WORLD, and
 * the worlds that it spawned and is still connected to. The rest of the job goes on, but cannot exit 0. Whoever still
 * shares a communicator with them gets errors, as with a connected job. */
#pragma once

#include "daemon/record/step.h"

/* Whether the process's world, or an ancestor of it, has disconnected, so that its failure spares the job's own
 * ranks. */
bool hf_proc_is_disconnected(struct hf_proc proc);

/* Kills the processes that are still connected to `failed`, a disconnected process that has failed. */
void hf_disconnected_end(struct hf_step *step, struct hf_proc failed);
