/* Bringing the library up and down. The world model and each session are one user of it. */
#pragma once

#include <stdbool.h>

/* The first call joins the job. */
int hf_runtime_acquire(int thread_level);

/* After the last call, everything sent has left and an exit is no loss. It waits for no peer that is dead or has
 * finalized. `for_good` also tells the other processes, whose agreements then stop waiting for this one. */
void hf_runtime_release(bool for_good);
