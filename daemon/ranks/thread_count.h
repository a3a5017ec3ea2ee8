/* How many threads a program's environment asks for, so that binding can give a rank a core for each. */
#pragma once

#include "types.pb-c.h"

/* Returns the count from OMP_NUM_THREADS and similar variables, or 1 if none is set. */
uint32_t hf_thread_count(const Hf__App *app);
