/* Daemons end or forget. A job that had no mpiexec leaves holdfast-JOB.log in its directory, from which
 * `logs` and `wait` answer if they are run there. */
#pragma once

#include <stdint.h>

#include "admin.pb-c.h"
#include "proto/base/util.h"

bool hf_job_log_exists(uint64_t job);
void hf_job_log_print(uint64_t job);

/* Prints the job's output file, if that has more than the daemons and can be read here. Returns whether it did. */
bool hf_job_log_print_whole(const Hf__JobInfo *job);

/* Exits if there is no such file, or it has no status. */
uint32_t hf_job_log_status(uint64_t job);
