/* A job without an attached mpiexec leaves holdfast-JOB.log in its directory. Once the daemons have exited or forgotten
 * the job, `logs` and `wait` answer from that file, if they are run there. */
#pragma once

#include <stdint.h>

#include "admin.pb-c.h"
#include "proto/base/util.h"

bool hf_job_log_exists(uint64_t job);
void hf_job_log_print(uint64_t job);

/* Prints the job's output file, if it holds more than the daemons kept and is readable here. Returns whether it did. */
bool hf_job_log_print_whole(const Hf__JobInfo *job);

/* The job's exit status, read from its log file. Exits if the file is missing or has no status. */
uint32_t hf_job_log_status(uint64_t job);
