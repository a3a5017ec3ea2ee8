/* Questions about the library and the machine. */
#include <stdio.h>

#include "libmpi/base/state.h"
#include "libmpi/env/env.h"
#include "proto/wire/version.h"

int hf_get_version(int *version, int *subversion)
{
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
    return MPI_SUCCESS;
}

int hf_get_library_version(char *version, int *length)
{
    *length = sprintf(version, "Holdfast %s, MPI %d.%d", HF_VERSION, MPI_VERSION, MPI_SUBVERSION);
    return MPI_SUCCESS;
}

int hf_get_processor_name(char *name, int *length)
{
    *length = sprintf(name, "%.*s", MPI_MAX_PROCESSOR_NAME - 1, hf_state.processor_name);
    return MPI_SUCCESS;
}

double hf_wtime(void)
{
    return (double)((int64_t)hf_now_ns() + hf_state.wtime_shift_ns) * 1e-9;
}

double hf_wtick(void)
{
    struct timespec tick = {.tv_nsec = 1};
    clock_getres(CLOCK_MONOTONIC, &tick);
    return (double)tick.tv_sec + (double)tick.tv_nsec * 1e-9;
}
