/* Starting and stopping the library, by reference count. The world model and each session hold one reference. */
#pragma once

#include <stdbool.h>

/* A thread level's name, such as "MPI_THREAD_FUNNELED". NULL for an invalid level. */
const char *hf_thread_level_name(int level);

/* The thread level with this name, or -1. */
int hf_thread_level_named(const char *name);

/* Takes a reference, for MPI_Init or MPI_Session_init. The first call joins the job. */
int hf_runtime_acquire(int thread_level);

/* Drops a session's reference. Dropping the last flushes all sends, after which the process may exit without counting
 * as failed. It never waits for a peer that is dead or has finalized. */
void hf_runtime_release(void);

/* Drops the world model's reference, and waits until every rank of MPI_COMM_WORLD has done so too, or is gone. If this
 * was the last reference and `may_start_session` is false, the process leaves its job for good. */
void hf_runtime_finalize_world(bool may_start_session);
