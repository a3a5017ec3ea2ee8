/* mpiexec's --timeout, which limits a job's running time. */
#pragma once

#include <stdint.h>

/* After this long, shows what the ranks wait for, and cancels the job. 0 is no limit. */
void hf_time_limit_start(uint64_t limit_ms);
