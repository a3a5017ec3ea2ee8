#include "libmpi/io/access.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "libmpi/datatype/signature.h"
#include "libmpi/io/aggregate.h"
#include "libmpi/io/pointer.h"
#include "libmpi/io/storage.h"
#include "libmpi/progress/progress.h"

/* In atomic mode, a wait for a byte-range lock gives up after LOCK_PATIENCE_MS if a rank of the file's group has
 * failed. A dead process's locks are released by the kernel, but a frozen node could hold its locks for ever. */
enum { LOCK_PATIENCE_MS = 5000, SHORTEST_NAP_US = 20, LONGEST_NAP_US = 2000 };

struct access {
    struct hf_request request;
    struct hf_piece piece;
    struct hf_data user;
    const struct hf_representation *representation;
    /* If the data representation needs conversion: the datatype as stored in the file, and a buffer in that format. */
    struct hf_datatype *stored_type;
    void *stored;
    MPI_Count unconverted;       /* elements that were read but are not yet converted */
    struct hf_request *exchange; /* the two-phase I/O's request, while a nonblocking collective runs */
};

static void destroy(struct hf_object *object)
{
    struct access *access = (struct access *)object;
    hf_release(access->piece.file);
    hf_release(access->piece.pattern);
    hf_release(access->user.type);
    hf_release(access->stored_type);
    free(access->stored);
    free(access);
}

static void describe(const struct hf_request *request, struct hf_waiting *waiting)
{
    const struct hf_request *exchange = ((const struct access *)request)->exchange;
    if (exchange)
        exchange->class->describe(exchange, waiting);
}

/* Fills in the status for MPI_Wait or MPI_Test, after converting any data that was read to the native representation.
 * Converting when the I/O completes instead could run a user's conversion function on the progress thread. */
static int query(struct hf_request *request, MPI_Status *status)
{
    struct access *access = (struct access *)request;
    MPI_Count elements = access->unconverted;
    access->unconverted = 0;
    int error = elements ? hf_representation_import(access->representation, access->user, elements, request->bytes,
                                                    access->stored)
                         : MPI_SUCCESS;
    request->bytes = error ? 0 : request->bytes;
    request->error = request->error ? request->error : error;
    hf_status_fill(status, request->source, request->tag, request->bytes);
    if (status)
        status->MPI_internal[HF_STATUS_CANCELLED] = false;
    return request->error;
}

static struct access *make_access(int how, struct hf_file *file, struct hf_data user)
{
    static const struct hf_request_class class = {.query = query, .describe = describe};
    struct access *access = hf_allocate(sizeof *access);
    hf_request_init(&access->request, &class, destroy);
    access->request.owner = &file->object;
    access->piece = (struct hf_piece){.file = hf_retain(file), .writing = how & HF_WRITE, .data = user};
    access->user = user;
    access->representation = file->view.representation;
    hf_retain(user.type);
    return access;
}

static int check_mode(int how, const struct hf_file *file)
{
    if (how & HF_WRITE && file->mode & MPI_MODE_RDONLY)
        return hf_fail(MPI_ERR_READ_ONLY, "the file was opened as MPI_MODE_RDONLY");
    if (how & HF_READ && file->mode & MPI_MODE_WRONLY)
        return hf_fail(MPI_ERR_ACCESS, "the file was opened as MPI_MODE_WRONLY");
    return how & HF_SHARED ? MPI_SUCCESS : hf_file_check_seekable(file);
}

static int size_of(MPI_Count count, const struct hf_datatype *type, MPI_Count *bytes)
{
    if (__builtin_mul_overflow(count, type->size, bytes))
        return hf_bad_value(MPI_ERR_COUNT, "count", count, "small enough for the size in bytes to fit an MPI_Count");
    return MPI_SUCCESS;
}

/* Chooses the buffer for the I/O: the user's, or a temporary one if the data representation needs conversion. For a
 * write it also converts the data. `*bytes` gets the data's size in the file. */
static int stage(struct access *access, MPI_Count *bytes)
{
    struct hf_data user = access->user;
    HF_TRY(size_of(user.count, user.type, bytes));
    if (*bytes && hf_representation_converts(access->representation, access->piece.writing)) {
        HF_TRY(hf_representation_type(access->representation, user.type, &access->stored_type));
        HF_TRY(size_of(user.count, access->stored_type, bytes));
        if (!(access->stored = malloc((size_t)*bytes)))
            return hf_out_of_memory((size_t)*bytes);
        access->piece.data = HF_BYTES(access->stored, *bytes);
    }
    if (*bytes % access->piece.file->view.unit)
        return hf_fail(MPI_ERR_TYPE, "the data is not a whole number of the view's etypes");
    if (access->stored && access->piece.writing)
        return hf_representation_export(access->representation, user, user.count * user.type->elements, access->stored);
    return MPI_SUCCESS;
}

/* Works out the data's file offsets, as `piece.pattern`, and advances the file pointer if the call uses one. */
static int place(struct access *access, int how, MPI_Offset offset)
{
    struct hf_file *file = access->piece.file;
    MPI_Count bytes = 0;
    int error = check_mode(how, file);
    if (!error)
        error = stage(access, &bytes);
    /* Read the file pointer only now. stage() drops the library's lock to run a user's conversion function, so another
     * thread may have advanced the pointer during that call. */
    MPI_Count position = file->position;
    if ((how & HF_ORDERED) == HF_ORDERED)
        HF_TRY(hf_pointer_claim_in_order(file, error ? 0 : bytes, &position));
    HF_TRY(error);
    HF_TRY(hf_file_check_revoked(file));
    if (how & HF_AT)
        HF_TRY(hf_view_position(&file->view, 0, offset, &position));
    else if ((how & HF_ORDERED) == HF_SHARED)
        HF_TRY(hf_pointer_claim(file, bytes, &position));
    /* A read through an empty filetype is always at end of file. */
    if (how & HF_READ && !file->view.tile->size)
        bytes = 0;
    HF_TRY(hf_view_pattern(&file->view, position, bytes, &access->piece.pattern));
    if (!(how & (HF_AT | HF_SHARED)))
        hf_pointer_advance(&file->position, bytes);
    return MPI_SUCCESS;
}

static int lock_places(const struct hf_piece *piece)
{
    struct hf_file *file = piece->file;
    uint64_t start_ms = hf_now_ms();
    for (unsigned nap_us = SHORTEST_NAP_US;; nap_us = HF_MIN(2 * nap_us, LONGEST_NAP_US)) {
        if (hf_storage_try_lock(file, piece->writing ? F_WRLCK : F_RDLCK, piece->pattern->true_lower_bound,
                                piece->pattern->true_extent))
            return MPI_SUCCESS;
        if (errno != EAGAIN)
            return hf_storage_fail("lock", file->path);
        int depth = hf_lock_suspend();
        usleep(nap_us);
        hf_lock_resume(depth);
        hf_progress();
        HF_TRY(hf_file_check_revoked(file));
        hf_comm_update_failed(file->comm);
        if (file->comm->failed_count && hf_now_ms() - start_ms > LOCK_PATIENCE_MS)
            return hf_comm_explain(file->comm, MPIX_ERR_PROC_FAILED);
    }
}

static void move_alone(struct hf_piece *piece)
{
    piece->error = hf_storage_transfer(piece->file, piece->writing, piece->data, piece->pattern, &piece->moved);
    piece->done = true;
}

/* Reads or writes under a byte-range lock, for atomic mode. That lock excludes only other processes, so the library's
 * lock is kept during the I/O to exclude this process's other threads. */
static void move_atomically(struct hf_piece *piece)
{
    piece->done = true;
    if ((piece->error = lock_places(piece)))
        return;
    move_alone(piece);
    hf_storage_try_lock(piece->file, F_UNLCK, piece->pattern->true_lower_bound, piece->pattern->true_extent);
}

static struct access *prepare(int how, struct hf_file *file, MPI_Offset offset, struct hf_data data)
{
    struct access *access = make_access(how, file, data);
    struct hf_piece *piece = &access->piece;
    piece->error = place(access, how, offset);
    piece->done = piece->error || !piece->pattern->size;
    if (!piece->done && file->atomic)
        move_atomically(piece);
    return access;
}

/* Whether to try two-phase I/O. MPI_File_read_ordered and _write_ordered skip it: their ranks have already
 * synchronized, and their data is not interleaved in the file. */
static bool needs_exchange(int how)
{
    return (how & HF_ORDERED) == HF_ALL;
}

static void conclude(struct access *access)
{
    struct hf_piece *piece = &access->piece;
    MPI_Count bytes = piece->moved, elements = 0;
    if (access->stored && bytes)
        bytes = hf_matching_bytes(access->user.type, access->stored_type, bytes, &elements);
    access->unconverted = piece->writing ? 0 : elements;
    access->request.bytes = bytes;
    hf_request_complete(&access->request, piece->error);
}

static void finish_here(struct access *access)
{
    if (!access->piece.done) {
        int depth = hf_lock_suspend();
        move_alone(&access->piece);
        hf_lock_resume(depth);
    }
    conclude(access);
    /* Convert any data that was read now, not in MPI_Wait, since the program may free the request without waiting. */
    query(&access->request, MPI_STATUS_IGNORE);
}

int hf_file_access(int how, struct hf_file *file, MPI_Offset offset, const void *buffer, MPI_Count count,
                   const struct hf_datatype *type, MPI_Status *status)
{
    struct access *access = prepare(how, file, offset, HF_DATA(buffer, count, type));
    if (needs_exchange(how))
        hf_exchange_end(&access->piece, hf_exchange_start(&access->piece, HF_BLOCKING));
    finish_here(access);
    int error = hf_request_query(&access->request, status);
    hf_release(access);
    return error;
}

static void on_exchanged(struct hf_request *exchange)
{
    struct access *access = exchange->listener;
    access->exchange = NULL;
    hf_exchange_end(&access->piece, exchange->error);
    hf_release(exchange);
    if (!access->piece.done)
        move_alone(&access->piece);
    conclude(access);
    hf_release(access);
}

static void start_exchange(struct access *access)
{
    int error = hf_exchange_start(&access->piece, HF_NONBLOCKING(&access->exchange));
    if (error) {
        hf_exchange_end(&access->piece, error);
        conclude(access);
        return;
    }
    access->exchange->listener = hf_retain(access);
    if (access->exchange->complete)
        on_exchanged(access->exchange);
    else
        access->exchange->on_complete = on_exchanged;
}

int hf_file_start(int how, struct hf_file *file, MPI_Offset offset, const void *buffer, MPI_Count count,
                  const struct hf_datatype *type, struct hf_request **request)
{
    struct access *access = prepare(how, file, offset, HF_DATA(buffer, count, type));
    int error = access->piece.error;
    /* Return the error now, unless it must be reported when the request completes. That is so for a process failure or
     * a revoke, and for any error in a collective, which must start anyway since the other ranks wait for it. */
    if (error && !needs_exchange(how) && error != MPIX_ERR_PROC_FAILED && error != MPIX_ERR_REVOKED) {
        hf_release(access);
        return error;
    }
    *request = &access->request;
    if (needs_exchange(how))
        start_exchange(access);
    else
        finish_here(access);
    return MPI_SUCCESS;
}

int hf_file_begin(int how, struct hf_file *file, MPI_Offset offset, const void *buffer, MPI_Count count,
                  const struct hf_datatype *type)
{
    if (file->split.how)
        return hf_fail(MPI_ERR_IO, "a split collective on this file has not ended");
    MPI_Status status;
    file->split.error = hf_file_access(how, file, offset, buffer, count, type, &status);
    file->split.bytes = hf_status_bytes(&status);
    file->split.how = how;
    return MPI_SUCCESS;
}

int hf_file_end(int how, struct hf_file *file, MPI_Status *status)
{
    if (file->split.how != how)
        return hf_fail(MPI_ERR_IO, "no split collective of this kind has begun on this file");
    file->split.how = 0;
    hf_status_fill(status, MPI_ANY_SOURCE, MPI_ANY_TAG, file->split.bytes);
    return file->split.error;
}
