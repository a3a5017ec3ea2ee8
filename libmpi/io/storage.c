#include "libmpi/io/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libmpi/base/settings.h"
#include "libmpi/base/statistics.h"
#include "libmpi/datatype/slice.h"
#include "proto/base/file_systems.h"

enum { STAGING_BYTES = HF_MIB, RUNS_AT_ONCE = 64, WRITE_BACK_BYTES = 4 * HF_MIB };

static int class_of(int number)
{
    switch (number) {
    case EACCES:
    case EPERM:
        return MPI_ERR_ACCESS;
    case ENAMETOOLONG:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
        return MPI_ERR_BAD_FILE;
    case EEXIST:
        return MPI_ERR_FILE_EXISTS;
    case EBUSY:
    case ETXTBSY:
        return MPI_ERR_FILE_IN_USE;
    case ENOSPC:
    case EFBIG:
        return MPI_ERR_NO_SPACE;
    case ENOENT:
        return MPI_ERR_NO_SUCH_FILE;
    case EDQUOT:
        return MPI_ERR_QUOTA;
    case EROFS:
        return MPI_ERR_READ_ONLY;
    case ENOMEM:
        return MPI_ERR_NO_MEM;
    default:
        return MPI_ERR_IO;
    }
}

int hf_storage_fail(const char *verb, const char *path)
{
    /* Show only the end of a long path, so that the file's name and errno's text fit in the error string. */
    enum { LONGEST_SHOWN = 160 };
    size_t length = strlen(path), cut = length - HF_MIN(length, LONGEST_SHOWN);
    return hf_fail(class_of(errno), "cannot %s %s%s: %m", verb, cut ? "..." : "", path + cut);
}

void hf_storage_await_lease(void)
{
    while (hf_now_ms() >= hf_state.control_block->lease_until_ms)
        usleep(1000);
}

int hf_storage_read(const struct hf_file *file, void *bytes, MPI_Count size, MPI_Offset offset, MPI_Count *moved)
{
    for (MPI_Count done = 0; done < size;) {
        ssize_t step = pread(file->descriptor, hf_offset(bytes, done), (size_t)(size - done), offset + done);
        if (!step)
            break;
        if (step < 0 && errno != EINTR)
            return hf_storage_fail("read", file->path);
        hf_statistics.file_bytes_read += (uint64_t)HF_MAX(step, 0);
        done += HF_MAX(step, 0);
        *moved += HF_MAX(step, 0);
    }
    return MPI_SUCCESS;
}

/* Starts asynchronous write-back, so that the fsync at close has little left to do. Each offset is written back early
 * at most once, so that a program that keeps rewriting one range does not wait for the disk each time. */
static void start_write_back(struct hf_file *file, MPI_Count written, MPI_Offset end)
{
    if (!file->syncs_on_close || atomic_fetch_add(&file->dirty_bytes, written) + written < WRITE_BACK_BYTES)
        return;
    MPI_Offset start = file->write_back_end;
    end -= end % getpagesize();
    file->dirty_bytes = 0;
    if (end <= start)
        return;
    file->write_back_end = end;
    sync_file_range(file->descriptor, start, end - start, SYNC_FILE_RANGE_WRITE);
}

int hf_storage_write(struct hf_file *file, const void *bytes, MPI_Count size, MPI_Offset offset, MPI_Count *moved)
{
    for (MPI_Count done = 0; done < size;) {
        hf_storage_await_lease();
        size_t wanted = (size_t)(file->is_local ? HF_MIN(size - done, WRITE_BACK_BYTES) : size - done);
        ssize_t step = pwrite(file->descriptor, hf_offset(bytes, done), wanted, offset + done);
        if (!step)
            errno = ENOSPC;
        if (step <= 0 && errno != EINTR)
            return hf_storage_fail("write", file->path);
        file->unsynced = true;
        hf_statistics.file_bytes_written += (uint64_t)HF_MAX(step, 0);
        done += HF_MAX(step, 0);
        *moved += HF_MAX(step, 0);
        start_write_back(file, HF_MAX(step, 0), offset + done);
    }
    return MPI_SUCCESS;
}

/* Reads or writes the next `size` bytes at the file offsets in `places`, with one system call per contiguous block. */
static int move_runs(struct hf_file *file, bool writing, char *flat, struct hf_cursor *places, size_t size,
                     MPI_Count *moved)
{
    struct iovec runs[RUNS_AT_ONCE];
    for (size_t end = places->position + size; places->position < end;) {
        size_t count = hf_cursor_runs(places, end - places->position, runs, HF_COUNT_OF(runs));
        for (size_t i = 0; i < count; flat += runs[i++].iov_len) {
            MPI_Count length = (MPI_Count)runs[i].iov_len, offset = (MPI_Count)runs[i].iov_base, before = *moved;
            HF_TRY(writing ? hf_storage_write(file, flat, length, offset, moved)
                           : hf_storage_read(file, flat, length, offset, moved));
            if (*moved - before < length)
                return MPI_SUCCESS;
        }
    }
    return MPI_SUCCESS;
}

static int move_through(char *staging, struct hf_file *file, bool writing, struct hf_cursor *memory,
                        struct hf_cursor *places, MPI_Count *moved)
{
    int error = MPI_SUCCESS;
    for (size_t done = 0; done < places->size && !error && done == (size_t)*moved; done += STAGING_BYTES) {
        size_t step = HF_MIN(places->size - done, STAGING_BYTES);
        if (writing)
            hf_cursor_pack(memory, staging, step);
        error = move_runs(file, writing, staging, places, step, moved);
        if (!writing)
            hf_cursor_unpack(memory, staging, (size_t)*moved - done);
    }
    return error;
}

/* Data sieving: reads whole stretches of the file, gaps included, and picks the data out of them. */
static int sieve(char *staging, const struct hf_file *file, struct hf_cursor *memory, const struct hf_datatype *pattern,
                 MPI_Count *moved)
{
    while (*moved < pattern->size) {
        MPI_Count start = hf_layout_address_of(pattern->layout, *moved), got = 0;
        MPI_Count wanted = HF_MIN(hf_layout_high(pattern->layout) - start, STAGING_BYTES);
        HF_TRY(hf_storage_read(file, staging, wanted, start, &got));
        MPI_Count end = hf_layout_bytes_below(pattern->layout, start + got);
        struct hf_cursor from = hf_cursor_on_host(hf_offset(staging, -start), 1, pattern);
        struct hf_cursor piece = hf_cursor_of_bytes(staging + STAGING_BYTES, (size_t)(end - *moved));
        from.position = (size_t)*moved;
        if (!memory->type)
            piece.base = memory->base + *moved;
        hf_cursor_copy(&piece, &from);
        if (memory->type)
            hf_cursor_unpack(memory, piece.base, piece.size);
        *moved = end;
        if (got < wanted)
            break;
    }
    return MPI_SUCCESS;
}

int hf_storage_transfer(struct hf_file *file, bool writing, struct hf_data data, const struct hf_datatype *pattern,
                        MPI_Count *moved)
{
    struct hf_cursor memory = hf_cursor_of(data.buffer, data.count, data.type),
                     places = hf_cursor_on_host(NULL, 1, pattern);
    /* Copying a small gap is cheaper than another system call. */
    bool sieving = !writing && pattern->layout.plan && hf_layout_order(pattern->layout) == HF_ASCENDING &&
                   (pattern->true_extent - pattern->size) / hf_layout_runs(pattern->layout) <= hf_settings.io_cheap_gap;
    *moved = 0;
    if (!sieving && !memory.type)
        return move_runs(file, writing, memory.base, &places, places.size, moved);
    size_t room = sieving ? 2 * STAGING_BYTES : HF_MIN(places.size + 1, STAGING_BYTES);
    char *staging = malloc(room);
    if (!staging)
        return hf_out_of_memory(room);
    int error = sieving ? sieve(staging, file, &memory, pattern, moved)
                        : move_through(staging, file, writing, &memory, &places, moved);
    free(staging);
    return error;
}

int hf_storage_inspect(struct hf_file *file)
{
    struct stat status;
    struct statfs system;
    if (fstat(file->descriptor, &status) || fstatfs(file->descriptor, &system))
        return hf_storage_fail("inspect", file->path);
    if (S_ISDIR(status.st_mode)) {
        errno = EISDIR;
        return hf_storage_fail("open", file->path);
    }
    file->is_local = hf_file_system_is_local(&system);
    file->caches_loosely = system.f_type == NFS_SUPER_MAGIC;
    /* An NFS client rounds a short write up to a page, and so overwrites other nodes' bytes with what it has cached,
     * unless the file has a lock on some range. So hold one, far beyond the data, until the file is closed. */
    if (file->caches_loosely && !(file->mode & MPI_MODE_RDONLY))
        hf_storage_try_lock(file, F_WRLCK, INT64_MAX / 4 * 3 + (MPI_Offset)(hf_random_id() >> 8), 1);
    file->syncs_on_close =
        !(file->mode & MPI_MODE_DELETE_ON_CLOSE) && (!file->is_local || hf_settings.io_sync_on_close == HF_SYNC_ALWAYS);
    file->is_new = file->mode & MPI_MODE_CREATE && !file->comm->rank && S_ISREG(status.st_mode) && !status.st_size;
    return MPI_SUCCESS;
}

int hf_storage_open_folder(const struct hf_file *file)
{
    char *path = hf_format("%s", file->path);
    int folder = open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(path);
    return folder;
}

/* Syncs the file's directory, since a new file could otherwise vanish in a power cut. It reports only I/O and disk-full
 * errors, because many file systems cannot sync a directory, and need not. */
static int flush_name(struct hf_file *file)
{
    int folder = hf_storage_open_folder(file);
    bool failed = folder >= 0 && fdatasync(folder) && (errno == EIO || errno == ENOSPC || errno == EDQUOT);
    int error = failed ? hf_storage_fail("synchronise the folder of", file->path) : MPI_SUCCESS;
    if (folder >= 0)
        close(folder);
    file->is_new = failed;
    return error;
}

int hf_storage_flush(struct hf_file *file)
{
    if (file->unsynced) {
        file->unsynced = false;
        /* Ignore EINVAL, which only means that the file is a device that does not support fsync. */
        if (fsync(file->descriptor) && errno != EINVAL) {
            file->unsynced = true;
            return hf_storage_fail("synchronise", file->path);
        }
    }
    return file->is_new ? flush_name(file) : MPI_SUCCESS;
}

bool hf_storage_try_lock(const struct hf_file *file, int kind, MPI_Offset offset, MPI_Count size)
{
    /* Use an open file description (OFD) lock. A POSIX lock would be dropped when this process closed any other
     * descriptor of the file. */
    struct flock lock = {.l_type = (short)kind, .l_whence = SEEK_SET, .l_start = offset, .l_len = size};
    if (!fcntl(file->descriptor, F_OFD_SETLK, &lock))
        return true;
    if (errno == EACCES || errno == EINTR)
        errno = EAGAIN;
    return false;
}

void hf_storage_refresh(const struct hf_file *file)
{
    /* Taking any lock makes NFS flush and revalidate its cache. To avoid conflicts, each process locks a different
     * byte, far beyond the data. */
    MPI_Offset byte = INT64_MAX - 1 - hf_state.proc;
    if (!file->caches_loosely)
        return;
    if (hf_storage_try_lock(file, file->mode & MPI_MODE_RDONLY ? F_RDLCK : F_WRLCK, byte, 1))
        hf_storage_try_lock(file, F_UNLCK, byte, 1);
    else /* A server may have no locks, or none yet after its start. Asking it for the attributes does nearly as much.
          */
        statx(file->descriptor, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &(struct statx){0});
}
