/* Details of handles and statuses that the standard ABI leaves to the implementation, but that the bindings need. This
 * is the only header of the library that libmpi/bindings/ includes. The bindings are separate libraries, so this header
 * may hold only constants, inline functions and the one exported variable. */
#pragma once

#include <mpi.h>
#include <stdint.h>
#include <string.h>

/* A handle whose value is below this is predefined. Any other handle is the address of its object. */
enum { HF_PREDEFINED_HANDLES = 1024 };

/* The range of integers that MPI_Comm_toint and the similar calls return for handles that are not predefined. The
 * standard ABI reserves the integers below this range, and the binding for MPICH's ABI uses an int's top two bits. */
enum { HF_FIRST_INTEGER = 4096, HF_LAST_INTEGER = (1 << 30) - 1 };

/* The objects that have an integer, by its low bits. It is read without the library's lock, so a table that has been
 * outgrown is never freed. */
extern const struct hf_handle_table {
    unsigned mask;
    const struct hf_handle_table *smaller;
    struct hf_handle_slot {
        int integer; /* 0 in a free slot */
        void *object;
    } slots[];
} * _Atomic MPIX_Handle_table __attribute__((weak, visibility("default")));

/* Returns NULL for an integer that stands for nothing. No two objects have the same one, even if their kinds differ. */
static inline __attribute__((always_inline)) void *hf_handle_from_int(int integer)
{
    if ((unsigned)integer < HF_FIRST_INTEGER)
        return (void *)(uintptr_t)integer;
    const struct hf_handle_table *table = MPIX_Handle_table;
    const struct hf_handle_slot *slot = &table->slots[(unsigned)integer & table->mask];
    return slot->integer == integer ? slot->object : NULL;
}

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
