/* mpiexec's --timeout, which limits a job's running time. */
#pragma once

#include <stdint.h>

/* Starts a timer that, after `limit_ms`, shows what the ranks are waiting for and cancels the job. 0 means no limit. */
void hf_time_limit_start(uint64_t limit_ms);
