/* The runs that the simulator can make. Each ends the program if a check fails. */
#pragma once

#include <stdint.h>

/* A small cluster under the faults that the seed picks. */
void run_seed(uint64_t seed);

/* A large one, which loses one node. Prints its traffic and its hops. */
void run_at_scale(int nodes);

/* A job of 100 ranks on each node, from its start through a restart to its end. Prints what that cost. */
void run_large_job(int nodes);
