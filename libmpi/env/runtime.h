/* Bringing the library up and down. The world model and each session are one user of it. */
#pragma once

#include <stdbool.h>

/* Such as "MPI_THREAD_FUNNELED". NULL for a number that is no thread level. */
const char *hf_thread_level_name(int level);

/* -1 for a name that is no thread level's. */
int hf_thread_level_named(const char *name);

/* The first call joins the job. */
int hf_runtime_acquire(int thread_level);

/* After the last call, everything sent has left and an exit is no loss. It waits for no peer that is dead or has
 * finalized. `for_good` also tells the other processes, whose agreements then stop waiting for this one. */
void hf_runtime_release(bool for_good);
