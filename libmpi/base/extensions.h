/* What the standard ABI leaves to the implementation, and a binding must know. This is the only header of the library
 * that libmpi/bindings/ includes. The bindings are separate libraries, so nothing here may need linking. */
#pragma once

#include <mpi.h>
#include <string.h>

/* A handle below this is predefined. Any other is an address. */
enum { HF_PREDEFINED_HANDLES = 1024 };

/* The range of MPI_Comm_toint and its like, for handles that are not predefined. The standard ABI reserves the integers
 * below it, and MPICH's ABI needs the top two bits. */
enum { HF_FIRST_INTEGER = 4096, HF_LAST_INTEGER = (1 << 30) - 1 };

/* The private fields of a status hold its length in bytes, and then whether it was cancelled. */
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

/* Leaves MPI_ERROR alone, as the standard asks. Accepts MPI_STATUS_IGNORE. */
static inline void hf_status_fill(MPI_Status *status, int source, int tag, MPI_Count bytes)
{
    if (!status)
        return;
    status->MPI_SOURCE = source;
    status->MPI_TAG = tag;
    hf_status_set_bytes(status, bytes);
    status->MPI_internal[HF_STATUS_CANCELLED] = 0;
}
