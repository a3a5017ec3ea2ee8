/* Bringing the library up and down. The world model and each session are one user of it. */
#pragma once

#include <stdbool.h>

/* Such as "MPI_THREAD_FUNNELED". NULL for a number that is no thread level. */
const char *hf_thread_level_name(int level);

/* -1 for a name that is no thread level's. */
int hf_thread_level_named(const char *name);

/* The first call joins the job. */
int hf_runtime_acquire(int thread_level);

/* For a session. After the last user has gone, everything sent has left and an exit is no loss. It waits for no peer
 * that is dead or has finalized. */
void hf_runtime_release(void);

/* The same for the world model. It also waits until each member of the world has come here too, or is gone. */
void hf_runtime_finalize_world(bool may_start_session);
