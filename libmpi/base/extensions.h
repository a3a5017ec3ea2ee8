/* Details of handles and statuses that the standard ABI leaves to the implementation, but that the bindings need. They
 * include no other header of the library. They are separate libraries, so these may define only constants and inline
 * functions. */
#pragma once

#include <mpi.h>
#include <string.h>

#include "libmpi/base/integer_handles.h"

/* The index of the cancelled flag in a status's MPI_internal. The two ints before it hold the length in bytes. */
enum { HF_STATUS_CANCELLED = 2 };

static inline void hf_status_set_bytes(MPI_Status *status, MPI_Count bytes)
{
    memcpy(status->MPI_internal, &bytes, sizeof bytes);
}

static inline MPI_Count hf_status_bytes(const MPI_Status *status)
{
    MPI_Count bytes;
    memcpy(&bytes, status->MPI_internal, sizeof bytes);
    return bytes;
}

/* Fills in `status`, except for MPI_ERROR, which the standard says to leave alone. Accepts MPI_STATUS_IGNORE. */
static inline void hf_status_fill(MPI_Status *status, int source, int tag, MPI_Count bytes)
{
    if (!status)
        return;
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
    hf_status_set_bytes(status, bytes);
    status->MPI_internal[HF_STATUS_CANCELLED] = 0;
}
