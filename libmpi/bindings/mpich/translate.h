/* MPICH's ABI, as a layer over the standard one. This code is compiled with the standard's types and values: `_in`
 * converts from MPICH's, and `_out` to them. Conversions of integers are one to one, so a wrong value stays wrong. */
#pragma once

#include <limits.h>
#include <mpi.h>

#include "libmpi/base/extensions.h"
#include "libmpi/bindings/common/closure.h"
#include "libmpi/bindings/common/scratch.h"
#include "mpich/constants.h"

/* The standard ABI's function. Its name alone would find this library's own. */
#define HF_CALL(name) HF_STANDARD(PMPI_##name)
#define HF_STANDARD(name)                                                           \
    ({                                                                              \
        static void *cache_;                                                        \
        void *found_ = __atomic_load_n(&cache_, __ATOMIC_RELAXED);                  \
        (__typeof__(name) *)(HF_LIKELY(found_) ? found_ : hf_find(&cache_, #name)); \
    })
void *hf_find(void **cache, const char *name);

#include "libmpi/bindings/common/lengths.h"

/* Both ABIs use the same names with different types, so C knows these functions by other names. */
#define HF_EXPORT_AS(symbol) __asm__(#symbol) __attribute__((visibility("default")))
#define HF_ALIAS(symbol, function, real) \
    extern __typeof__(function) hf_alias_##symbol HF_EXPORT_AS(symbol) __attribute__((weak, alias(#real)))

/* Marks an output that the call has not written. */
#define HF_UNSET (INT_MIN + 0x48f0)

/* MPI_LB and MPI_UB, which only a struct's constructor knows. */
#define HF_LOWER_MARKER ((MPI_Datatype)0x2fe)
#define HF_UPPER_MARKER ((MPI_Datatype)0x2ff)

/* A handle that is not predefined is the library's integer for it, with these bits set. */
enum { HF_USER_HANDLE = ~HF_LAST_INTEGER };

/* For a handle that is not predefined. Any other gives NULL, which the library refuses. */
void *hf_user_handle_in(int handle);
int hf_handle_out(const void *handle);

/* A file is the one handle that is a pointer. */
static inline MPI_File hf_file_in(MPI_File file)
{
    return file ? file : MPI_FILE_NULL;
}

static inline MPI_File hf_file_out(MPI_File file)
{
    return file == MPI_FILE_NULL ? NULL : file;
}

static inline void *hf_buffer_in(const void *buffer)
{
    if (buffer == (void *)HF_MPICH_IN_PLACE)
        return MPI_IN_PLACE;
    return buffer == (void *)HF_MPICH_BUFFER_AUTOMATIC ? MPI_BUFFER_AUTOMATIC : (void *)buffer;
}

/* After a buffer has been detached. */
void hf_detached_out(void *address);

long hf_error_in(long code);
long hf_error_out(long code);

static inline int hf_result(int error)
{
    return HF_UNLIKELY(error) ? (int)hf_error_out(error) : MPI_SUCCESS;
}

/* Raises the error of an extension that we lack, and returns MPICH's number for it. */
int hf_unsupported(const char *name);

struct hf_mpich_status {
    unsigned low_bytes;
    unsigned high_bytes_and_cancelled;
    int source, tag, error;
};

static inline bool hf_is_ignored(const struct hf_mpich_status *status)
{
    return (uintptr_t)status <= HF_MPICH_STATUS_IGNORE;
}

/* These fill `room` and return it, or return NULL for a status that is ignored. */
MPI_Status *hf_status_in(const struct hf_mpich_status *status, MPI_Status *room);
MPI_Status *hf_status_unset(const struct hf_mpich_status *status, MPI_Status *room);
MPI_Status *hf_statuses_unset(struct hf_scratch *scratch, const struct hf_mpich_status *statuses, long count);

/* Copies the fields that are set. */
void hf_statuses_out(const MPI_Status *from, struct hf_mpich_status *to, long count);

/* Each keeps a null array null. Without `convert`, the handles start as NULL, and only those that are set go out. */
void *hf_handles_in(struct hf_scratch *scratch, const int *handles, long count, void *(*convert)(int));
void hf_handles_out(const void *from, int *to, long count);
void hf_requests_out(const MPI_Request *from, int *to, long count);
int *hf_values_in(struct hf_scratch *scratch, const int *values, long count, long (*convert)(long));
void hf_values_out(const int *from, int *to, long count, long (*convert)(long));
