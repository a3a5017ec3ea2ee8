/* The other jobs that this process has met; proto/wire/connected.h says how their processes are named. */
#pragma once

#include "libmpi/base/state.h"
#include "proto/wire/connected.h"

/* For a process id that goes to another process, which may be in another job. */
static inline uint32_t hf_proc_export(uint32_t proc)
{
    return hf_connected_export(hf_state.job_number, proc);
}

/* For one that has come from another. Meets its job, so that the process's death will be heard of. */
uint32_t hf_proc_import(uint32_t name);

/* Gives the id of a process of any job, or says why it cannot be reached. */
int hf_proc_find(uint64_t job, uint32_t proc, int error_class, uint32_t *id);

/* For a process of another job. NULL for one that the daemon does not know. */
const Hf__ProcRange *hf_connected_proc_range_of(uint32_t name);

/* What a connection to the process must begin with. */
const uint8_t *hf_secret_of(uint32_t proc);
