/* Handles failures of spawned processes that have disconnected from their parents. Such a failure ends the process's
 * own MPI_COMM_WORLD, and the worlds that this world spawned and is still connected to. The rest of the job goes on,
 * but its exit status will not be 0. A survivor that still shares a communicator with the killed processes gets errors
 * from its calls with them. */
#pragma once

#include "daemon/record/step.h"

/* Whether the process's world, or a world that it descends from by spawns, has disconnected from its parents. If so,
 * the process's failure does not end the job's own ranks. */
bool hf_proc_is_disconnected(struct hf_proc proc);

/* Kills the processes that are still connected to `failed`, a disconnected process that has failed. */
void hf_disconnected_end(struct hf_step *step, struct hf_proc failed);
