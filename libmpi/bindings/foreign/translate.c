#include "libmpi/bindings/foreign/translate.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void *hf_find(void **cache, const char *name)
{
    void *library = dlopen("libmpi_abi.so.1", RTLD_LAZY | RTLD_NOLOAD);
    void *found = library && dlsym(library, "PMPIX_Op_create_with_state") ? dlsym(library, name) : NULL;
    if (!found) {
        fprintf(stderr, "holdfast: cannot call %s, because the libmpi_abi.so.1 that is loaded is not ours\n", name);
        abort();
    }
    __atomic_store_n(cache, found, __ATOMIC_RELAXED);
    return found;
}

void hf_string_out(const char *from, char *to, int size, int *length)
{
    int written = sprintf(to, "%.*s", size - 1, from);
    if (length)
        *length = written;
}

void hf_detached_out(void *address)
{
    if (*(void **)address == MPI_BUFFER_AUTOMATIC)
        *(void **)address = (void *)HF_FOREIGN_BUFFER_AUTOMATIC;
}

/* Converts a user-defined error code by adding `distance`. Such codes start after MPI_ERR_LASTCODE, which differs
 * between the ABIs. The result wraps around from INT_MAX to the lower of the two, so that no two codes give the same
 * value. */
#define LOWER_LASTCODE HF_MIN(MPI_ERR_LASTCODE, HF_FOREIGN_ERR_LASTCODE)
static long rotate(long code, long distance)
{
    const long span = (long)INT_MAX - LOWER_LASTCODE + 1;
    return LOWER_LASTCODE + (code - LOWER_LASTCODE + span + distance) % span;
}

long hf_error_in(long code)
{
    return code < LOWER_LASTCODE ? hf_error_class_in(code) : rotate(code, MPI_ERR_LASTCODE - HF_FOREIGN_ERR_LASTCODE);
}

long hf_error_out(long code)
{
    return code < MPI_ERR_LASTCODE ? hf_error_class_out(code)
                                   : rotate(code, HF_FOREIGN_ERR_LASTCODE - MPI_ERR_LASTCODE);
}

int hf_unsupported(const char *name)
{
    int initialized = false, finalized = false;
    MPI_Errhandler handler = MPI_ERRORS_ARE_FATAL;
    HF_CALL(Initialized)(&initialized);
    HF_CALL(Finalized)(&finalized);
    bool has_handler = initialized && !finalized && !HF_CALL(Comm_get_errhandler)(MPI_COMM_SELF, &handler);
    /* Print the call's name here, since a fatal error handler's message would not include it. */
    if (handler == MPI_ERRORS_ARE_FATAL || handler == MPI_ERRORS_ABORT)
        fprintf(stderr, "holdfast: %s is an extension of " HF_FOREIGN_MPI "'s that Holdfast does not have\n", name);
    if (has_handler) {
        HF_CALL(Errhandler_free)(&handler);
        HF_CALL(Comm_call_errhandler)(MPI_COMM_SELF, MPI_ERR_UNSUPPORTED_OPERATION);
    }
    return HF_FOREIGN_ERR_UNSUPPORTED_OPERATION;
}

MPI_Status *hf_status_in(const struct hf_foreign_status *status, MPI_Status *room)
{
    if (hf_is_ignored(status))
        return NULL;
    hf_status_fill(room, (int)hf_rank_in(status->source), (int)hf_tag_in(status->tag),
                   (MPI_Count)status->high_bytes << 32 | status->low_bytes);
    room->MPI_ERROR = (int)hf_error_in(status->error);
    room->MPI_internal[HF_STATUS_CANCELLED] = status->cancelled != 0;
    return room;
}

MPI_Status *hf_statuses_unset(struct hf_scratch *scratch, const struct hf_foreign_status *statuses, long count)
{
    MPI_Status *room = hf_is_ignored(statuses) ? NULL : hf_scratch_take(scratch, count, sizeof *room);
    for (long i = 0; room && i < count; i++)
        hf_status_unset(statuses, &room[i]);
    return room;
}

void hf_statuses_out(const MPI_Status *from, struct hf_foreign_status *to, long count)
{
    for (; from && count > 0; count--, from++, to++) {
        MPI_Count bytes = hf_status_bytes(from);
        if (from->MPI_SOURCE != HF_UNSET)
            to->source = (int)hf_rank_out(from->MPI_SOURCE);
        if (from->MPI_TAG != HF_UNSET)
            to->tag = (int)hf_tag_out(from->MPI_TAG);
        if (from->MPI_ERROR != HF_UNSET)
            to->error = hf_result(from->MPI_ERROR);
        if (bytes >= 0) {
            to->low_bytes = (unsigned)bytes;
            to->high_bytes = (unsigned)(bytes >> 32);
            to->cancelled = from->MPI_internal[HF_STATUS_CANCELLED] != 0;
        }
    }
}

void hf_handles_out(const void *from, hf_foreign_handle *to, long count)
{
    void *const *handles = from;
    for (long i = 0; handles && i < count; i++)
        if (handles[i])
            to[i] = hf_handle_out(handles[i]);
}

void hf_requests_out(const MPI_Request *from, hf_foreign_handle *to, long count)
{
    for (long i = 0; from && i < count; i++)
        if (from[i] == MPI_REQUEST_NULL)
            to[i] = hf_handle_out(MPI_REQUEST_NULL);
}

int *hf_values_in(struct hf_scratch *scratch, const int *values, long count, long (*convert)(long))
{
    int *converted = values ? hf_scratch_take(scratch, count, sizeof *converted) : NULL;
    for (long i = 0; converted && i < count; i++)
        converted[i] = convert ? (int)convert(values[i]) : HF_UNSET;
    return converted;
}

void hf_values_out(const int *from, int *to, long count, long (*convert)(long))
{
    for (long i = 0; from && i < count; i++)
        if (from[i] != HF_UNSET)
            to[i] = (int)convert(from[i]);
}
