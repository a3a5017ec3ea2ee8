/* Lookups of the processes in other jobs that this process is connected to, as by MPI_Comm_connect.
 * proto/wire/connected.h says how their processes are named. */
#pragma once

#include "libmpi/base/state.h"
#include "proto/wire/connected.h"

/* Converts a process id to its full name, which includes the job's number and so is valid in other jobs too. */
static inline uint32_t hf_proc_export(uint32_t proc)
{
    return hf_connected_export(hf_state.job_number, proc);
}

/* Converts a name from hf_proc_export, which includes a job's number, to the process id that this process uses. For a
 * process in another job, also asks the daemon to report that job's failures to this process. */
uint32_t hf_proc_import(uint32_t name);

/* Sets `*id` to the id by which this process addresses process `proc` of `job`. Fails with `error_class` if that
 * process cannot be reached. */
int hf_proc_find(uint64_t job, uint32_t proc, int error_class, uint32_t *id);

/* A job on one node listens for no connections until it has to do with another job. `listen` is called before that,
 * which is also what hf_connected_prepare does. */
void hf_connected_listen_with(int (*listen)(void));
int hf_connected_prepare(void);

/* Returns the secret that proves a connection to `proc`. Each job has its own. */
const uint8_t *hf_secret_of(uint32_t proc);
