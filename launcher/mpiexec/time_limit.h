/* mpiexec's --timeout, which limits a job's running time. */
#pragma once

#include <stdbool.h>

#include "types.pb-c.h"

/* Starts a timer that, at the job's limit, shows what the ranks are waiting for and cancels the job. The daemons end a
 * detached job themselves. */
void hf_time_limit_start(Hf__JobSpec *spec);

/* The timer stands still while the job is in the queue. */
void hf_time_limit_pause(void);
void hf_time_limit_resume(void);

bool hf_time_limit_has_passed(void);
