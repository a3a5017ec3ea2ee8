/* Private daemons end with their job. One that had no mpiexec leaves holdfast-JOB.log in its directory, from which
 * `logs` and `wait` answer if they are run there. */
#pragma once

#include <stdint.h>

#include "proto/util.h"

bool hf_job_log_exists(uint64_t job);
void hf_job_log_print(uint64_t job);

/* Exits if there is no such file, or it has no status. */
uint32_t hf_job_log_status(uint64_t job);
