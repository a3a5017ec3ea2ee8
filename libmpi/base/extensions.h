/* Details of handles and statuses that the standard ABI leaves to the implementation, but that the bindings need. This
 * is the only header of the library that libmpi/bindings/ includes. The bindings are separate libraries, so this header
 * may hold only constants and inline functions. */
#pragma once

#include <mpi.h>
#include <string.h>

/* A handle whose value is below this is predefined. Any other handle is the address of its object. */
enum { HF_PREDEFINED_HANDLES = 1024 };

/* The range of integers that MPI_Comm_toint and the similar calls return for handles that are not predefined. The
 * standard ABI reserves the integers below this range, and the binding for MPICH's ABI uses an int's top two bits. */
enum { HF_FIRST_INTEGER = 4096, HF_LAST_INTEGER = (1 << 30) - 1 };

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
