/* A file's size, its synchronisation and its atomicity. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libmpi/client/daemon.h"
#include "libmpi/io/storage.h"
#include "libmpi/io/team.h"

int hf_file_check_seekable(const struct hf_file *file)
{
    if (file->mode & MPI_MODE_SEQUENTIAL)
        return hf_fail(MPI_ERR_UNSUPPORTED_OPERATION, "a sequential file is reached only through its shared pointer");
    return MPI_SUCCESS;
}

int hf_file_check_revoked(const struct hf_file *file)
{
    hf_daemon_check();
    return file->comm->p2p->revoked ? MPIX_ERR_REVOKED : MPI_SUCCESS;
}

int hf_file_get_size(const struct hf_file *file, MPI_Offset *size)
{
    struct statx status;
    /* An NFS client may have a size from before another node's write. */
    if (statx(file->descriptor, "", AT_EMPTY_PATH | (file->caches_loosely ? AT_STATX_FORCE_SYNC : 0), STATX_SIZE,
              &status))
        return hf_storage_fail("inspect", file->path);
    *size = (MPI_Offset)status.stx_size;
    return MPI_SUCCESS;
}

static int check_resizing(const struct hf_file *file, MPI_Offset size)
{
    HF_TRY(hf_file_check_seekable(file));
    if (file->mode & MPI_MODE_RDONLY)
        return hf_fail(MPI_ERR_READ_ONLY, "the file was opened as MPI_MODE_RDONLY");
    return size < 0 ? hf_bad_value(MPI_ERR_ARG, "size", size, "at least 0") : MPI_SUCCESS;
}

/* Resizes the file collectively. Only rank 0 calls `act`, which does the resizing and sets errno on failure. The ranks
 * synchronize before and after, so that no rank's write overlaps with the resizing. */
static int resize(struct hf_file *file, MPI_Offset size, int (*act)(int descriptor, off_t size))
{
    hf_storage_refresh(file);
    HF_TRY(hf_check_same(file->comm, check_resizing(file, size), "size", size));
    int error = MPI_SUCCESS;
    if (!file->comm->rank) {
        hf_storage_await_lease();
        error = act(file->descriptor, size) ? hf_storage_fail("resize", file->path) : MPI_SUCCESS;
        file->unsynced = true;
    }
    HF_TRY(hf_share_outcome(file->comm, error));
    hf_storage_refresh(file);
    return MPI_SUCCESS;
}

int hf_file_set_size(struct hf_file *file, MPI_Offset size)
{
    return resize(file, size, ftruncate);
}

static int allocate(int descriptor, off_t size)
{
    errno = size ? posix_fallocate(descriptor, 0, size) : 0;
    return errno;
}

int hf_file_preallocate(struct hf_file *file, MPI_Offset size)
{
    return resize(file, size, allocate);
}

int hf_file_sync(struct hf_file *file)
{
    int depth = hf_lock_suspend(), error = hf_storage_flush(file);
    hf_lock_resume(depth);
    HF_TRY(hf_share_outcome(file->comm, error));
    hf_storage_refresh(file);
    return MPI_SUCCESS;
}

int hf_file_set_atomicity(struct hf_file *file, int atomic)
{
    hf_storage_refresh(file);
    HF_TRY(hf_check_same(file->comm, MPI_SUCCESS, "flag", atomic != 0));
    file->atomic = atomic;
    return MPI_SUCCESS;
}
