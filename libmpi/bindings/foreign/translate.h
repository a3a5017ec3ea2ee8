/* Another MPI's ABI, as a layer over the standard ABI. This folder is compiled with the standard mpi.h, once for MPICH
 * and once for Open MPI. An `_in` function converts a value of the foreign ABI to the standard ABI, and an `_out`
 * function does the reverse. Conversions of integers are one to one, so an invalid argument is still invalid
 * afterwards. */
#pragma once

#include <limits.h>
#include <mpi.h>

#include "libmpi/base/extensions.h"
#include "libmpi/bindings/common/closure.h"
#include "libmpi/bindings/common/scratch.h"

/* Finds a function in libmpi_abi.so, the standard ABI's library. Calling it by name would instead reach this
 * layer's function of the same name. */
#define HF_CALL(name) HF_STANDARD(PMPI_##name)
#define HF_STANDARD(name)                                                           \
    ({                                                                              \
        static void *cache_;                                                        \
        void *found_ = __atomic_load_n(&cache_, __ATOMIC_RELAXED);                  \
        (__typeof__(name) *)(HF_LIKELY(found_) ? found_ : hf_find(&cache_, #name)); \
    })
void *hf_find(void **cache, const char *name);

#include "libmpi/bindings/common/lengths.h"

/* Exports a function as `symbol`. It needs another name in C, since mpi.h declares `symbol` with different types. */
#define HF_EXPORT_AS(symbol) __asm__(#symbol) __attribute__((visibility("default")))
#define HF_ALIAS(symbol, function, real) \
    extern __typeof__(function) hf_alias_##symbol HF_EXPORT_AS(symbol) __attribute__((weak, alias(#real)))

/* A sentinel that is put in a temporary output argument before an MPI call. If the call does not overwrite it, the
 * user's variable is left unchanged. */
#define HF_UNSET (INT_MIN + 0x48f0)

/* Stand-ins for MPI_LB and MPI_UB. Only hf_foreign_type_create_struct understands them. */
#define HF_LOWER_MARKER ((MPI_Datatype)0x2fe)
#define HF_UPPER_MARKER ((MPI_Datatype)0x2ff)

/* Each has the types hf_foreign_handle and struct hf_foreign_status, and the conversions of those. */
#ifdef HF_FOR_OPENMPI
#include "libmpi/bindings/openmpi/abi.h"
#else
#include "libmpi/bindings/mpich/abi.h"
#endif

static inline void *hf_buffer_in(const void *buffer)
{
    if (buffer == (void *)HF_FOREIGN_IN_PLACE)
        return MPI_IN_PLACE;
    return buffer == (void *)HF_FOREIGN_BUFFER_AUTOMATIC ? MPI_BUFFER_AUTOMATIC : (void *)buffer;
}

static inline int *hf_weights_in(const int *weights)
{
    if (weights == (int *)HF_FOREIGN_UNWEIGHTED)
        return MPI_UNWEIGHTED;
    return weights == (int *)HF_FOREIGN_WEIGHTS_EMPTY ? MPI_WEIGHTS_EMPTY : (int *)weights;
}

static inline MPI_T_pvar_handle hf_pvar_in(MPI_T_pvar_handle handle)
{
    return handle == (MPI_T_pvar_handle)HF_FOREIGN_T_PVAR_ALL_HANDLES ? MPI_T_PVAR_ALL_HANDLES : handle;
}

/* Copies as much of a string as fits in `size` bytes, and sets `*length` unless that is NULL. */
void hf_string_out(const char *from, char *to, int size, int *length);

/* Converts the address that MPI_Buffer_detach returned, if it is MPI_BUFFER_AUTOMATIC, to the foreign constant. */
void hf_detached_out(void *address);

long hf_error_in(long code);
long hf_error_out(long code);

static inline int hf_result(int error)
{
    return HF_UNLIKELY(error) ? (int)hf_error_out(error) : MPI_SUCCESS;
}

/* Raises MPI_ERR_UNSUPPORTED_OPERATION for `name`, an extension that we lack. Returns the foreign code for it. */
int hf_unsupported(const char *name);

static inline bool hf_is_ignored(const struct hf_foreign_status *status)
{
    return (uintptr_t)status <= HF_FOREIGN_STATUS_IGNORE;
}

/* These make a standard-ABI status to pass in place of the user's, or return NULL for MPI_STATUS_IGNORE. `_in` converts
 * `status` into `room`. `_unset` is for outputs, and marks every field as not yet written. */
MPI_Status *hf_status_in(const struct hf_foreign_status *status, MPI_Status *room);
MPI_Status *hf_statuses_unset(struct hf_scratch *scratch, const struct hf_foreign_status *statuses, long count);

static inline MPI_Status *hf_status_unset(const struct hf_foreign_status *status, MPI_Status *room)
{
    if (hf_is_ignored(status))
        return NULL;
    hf_status_fill(room, HF_UNSET, HF_UNSET, -1);
    room->MPI_ERROR = HF_UNSET;
    return room;
}

/* Converts statuses to the foreign layout, skipping the fields that the call left unset. */
void hf_statuses_out(const MPI_Status *from, struct hf_foreign_status *to, long count);

/* These convert arrays of handles or constants; a NULL array stays NULL. For an output array, pass a NULL `convert` to
 * the `_in` function: the entries start unset, and the `_out` function copies only those that the MPI call wrote. */
static inline void *hf_handles_in(struct hf_scratch *scratch, const hf_foreign_handle *handles, long count,
                                  void *(*convert)(hf_foreign_handle))
{
    void **converted = handles ? hf_scratch_take(scratch, count, sizeof *converted) : NULL;
    for (long i = 0; converted && i < count; i++)
        converted[i] = convert ? convert(handles[i]) : NULL;
    return converted;
}

void hf_handles_out(const void *from, hf_foreign_handle *to, long count);
void hf_requests_out(const MPI_Request *from, hf_foreign_handle *to, long count);
int *hf_values_in(struct hf_scratch *scratch, const int *values, long count, long (*convert)(long));
void hf_values_out(const int *from, int *to, long count, long (*convert)(long));
