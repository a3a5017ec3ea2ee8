/* Reads a job's log file. A job that has no mpiexec attached writes its output to holdfast-JOB.log in its working
 * directory. Once the daemons have exited or forgotten the job, `holdfast logs` and `holdfast wait` use that file
 * instead, provided that they are run in that directory. */
#pragma once

#include <stdint.h>

#include "admin.pb-c.h"
#include "proto/base/util.h"

bool hf_job_log_exists(uint64_t job);
void hf_job_log_print(uint64_t job);

/* Prints the job's output file, if it has all of the output while the daemons have only a part, and if this host can
 * read it. Returns whether the file was printed. */
bool hf_job_log_print_whole(const Hf__JobInfo *job);

/* The job's exit status, read from its log file. Exits if the file is missing or has no status. */
uint32_t hf_job_log_status(uint64_t job);
