/* Opening, closing and deleting files. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "libmpi/comm/construct.h"
#include "libmpi/ft/ft.h"
#include "libmpi/io/identity.h"
#include "libmpi/io/pointer.h"
#include "libmpi/io/storage.h"
#include "libmpi/io/team.h"
#include "proto/base/crash_point.h"

struct hf_object *hf_file_or_default(struct hf_file *file)
{
    static struct hf_object defaults = {.kind = HF_KIND_FILE, .references = 1};
    if (!defaults.errhandler) {
        defaults.predefined = (int)(uintptr_t)MPI_FILE_NULL;
        defaults.errhandler = hf_retain(HF_ERRHANDLER(MPI_ERRORS_RETURN));
    }
    return file ? &file->object : &defaults;
}

/* Strips a ROMIO-style prefix such as "nfs:", which programs written for other MPI libraries may pass. */
static const char *without_driver(const char *name)
{
    static const char *const drivers[] = {"ufs:", "nfs:", "lustre:", "gpfs:"};
    for (size_t i = 0; i < HF_COUNT_OF(drivers); i++)
        if (!strncmp(name, drivers[i], strlen(drivers[i])))
            return name + strlen(drivers[i]);
    return name;
}

static char *absolute_path(const char *name)
{
    char *folder = *name == '/' ? NULL : getcwd(NULL, 0);
    char *path = hf_format("%s%s%s", folder ? folder : "", folder ? "/" : "", name);
    free(folder);
    return path;
}

static int check_mode(int mode)
{
    enum { ACCESS = MPI_MODE_RDONLY | MPI_MODE_RDWR | MPI_MODE_WRONLY, CREATION = MPI_MODE_CREATE | MPI_MODE_EXCL };
    if (mode &
        ~(ACCESS | CREATION | MPI_MODE_APPEND | MPI_MODE_DELETE_ON_CLOSE | MPI_MODE_SEQUENTIAL | MPI_MODE_UNIQUE_OPEN))
        return hf_bad_value(MPI_ERR_AMODE, "amode", mode, "made of the modes for files");
    if (__builtin_popcount((unsigned)mode & ACCESS) != 1)
        return hf_fail(MPI_ERR_AMODE, "amode must have exactly one of MPI_MODE_RDONLY, _RDWR and _WRONLY");
    if (mode & MPI_MODE_RDONLY && mode & CREATION)
        return hf_fail(MPI_ERR_AMODE, "amode has MPI_MODE_RDONLY, so it cannot have MPI_MODE_CREATE or _EXCL");
    if (mode & MPI_MODE_RDWR && mode & MPI_MODE_SEQUENTIAL)
        return hf_fail(MPI_ERR_AMODE, "amode cannot have both MPI_MODE_RDWR and MPI_MODE_SEQUENTIAL");
    return MPI_SUCCESS;
}

static int open_here(struct hf_file *file, const char *name, const struct hf_info *info)
{
    int mode = file->mode, flags = mode & MPI_MODE_RDONLY ? O_RDONLY : mode & MPI_MODE_WRONLY ? O_WRONLY : O_RDWR;
    if (mode & MPI_MODE_CREATE && !file->comm->rank)
        flags |= O_CREAT | (mode & MPI_MODE_EXCL ? O_EXCL : 0);
    hf_storage_await_lease();
    file->descriptor = open(name, flags | O_CLOEXEC, hf_file_permissions(info));
    /* An NFS client may have a cached ENOENT from before rank 0 created the file. Opening the directory clears it. */
    if (file->descriptor < 0 && errno == ENOENT && file->comm->rank) {
        close(hf_storage_open_folder(file));
        file->descriptor = open(name, flags | O_CLOEXEC);
    }
    if (file->descriptor < 0)
        return hf_storage_fail("open", file->path);
    HF_TRY(hf_storage_inspect(file));
    if (mode & MPI_MODE_APPEND)
        HF_TRY(hf_file_get_size(file, &file->position));
    HF_CRASH_POINT("file.opened");
    file->shared_position = file->position;
    return MPI_SUCCESS;
}

/* Returns `error`, with a message that `rank` does not see rank 0's file at the path. Rank 0 also prints the message,
 * since file errors are not fatal by default and many programs do not check them. */
static int report_unshared(const struct hf_file *file, int error, MPI_Count rank)
{
    char *text = hf_format("the path is not shared by all nodes: rank 0 has a file at %s, where rank %lld has %s",
                           file->path, (long long)rank, error == MPI_ERR_NO_SUCH_FILE ? "none" : "a different one");
    hf_make_printable(text);
    if (!file->comm->rank)
        fprintf(stderr, "holdfast: MPI_File_open: %s\n", text);
    hf_fail(error, "%s", text);
    free(text);
    return error;
}

static int open_at_others(struct hf_file *file, struct hf_comm *comm, const char *name, const struct hf_info *info,
                          const struct hf_file_identity *first)
{
    int own = comm->rank ? open_here(file, name, info) : MPI_SUCCESS;
    bool differs = comm->rank && !own && hf_identity_differs(file, first);
    MPI_Count values[] = {differs ? MPI_ERR_BAD_FILE : own, own == MPI_ERR_NO_SUCH_FILE ? comm->rank : 0,
                          differs ? comm->rank : 0};
    int error = hf_share_values(comm, values, HF_COUNT_OF(values));
    if (error == MPIX_ERR_PROC_FAILED || error == MPIX_ERR_REVOKED)
        return error;
    if (values[1])
        return report_unshared(file, MPI_ERR_NO_SUCH_FILE, values[1]);
    return values[2] ? report_unshared(file, MPI_ERR_BAD_FILE, values[2]) : error;
}

/* Opens the file at rank 0 first, since only one rank may create it, and then at the others. The collectives run on the
 * user's `comm`, not the file's internal communicator, so that the user can interrupt the open by revoking `comm`. */
static int open_everywhere(struct hf_file *file, struct hf_comm *comm, const char *name, const struct hf_info *info)
{
    int error = *name ? check_mode(file->mode) : hf_fail(MPI_ERR_BAD_FILE, "filename is empty");
    HF_TRY(hf_check_same(comm, error, "amode", file->mode));
    struct hf_file_identity own = {0};
    if (!comm->rank && !(error = open_here(file, name, info)) && comm->size > 1)
        own = hf_identity_mark(file);
    MPI_Count values[] = {error, own.inode, own.mark, own.size, own.name_hash};
    if (!(error = hf_share_values(comm, values, HF_COUNT_OF(values))))
        error = open_at_others(file, comm, name, info,
                               &(struct hf_file_identity){values[1], values[2], values[3], values[4]});
    hf_identity_unmark(file, &own);
    return error;
}

static void destroy(struct hf_object *object)
{
    struct hf_file *file = HF_CONTAINER(object, struct hf_file, object);
    if (file->descriptor >= 0)
        close(file->descriptor);
    hf_view_clear(&file->view);
    hf_release(file->comm);
    free(file->path);
    free(file->name);
    free(file);
}

static struct hf_file *make_file(struct hf_comm *comm, uint64_t context, const char *name, int mode)
{
    struct hf_file *file = hf_allocate(sizeof *file);
    hf_object_init(&file->object, HF_KIND_FILE, destroy);
    file->object.errhandler = hf_retain(hf_file_or_default(NULL)->errhandler);
    file->comm = hf_comm_new(comm, hf_retain(comm->group), NULL);
    file->comm->purpose = HF_FOR_FILE;
    snprintf(file->comm->name, sizeof file->comm->name, "%s", name);
    hf_comm_open(file->comm, context);
    file->descriptor = -1;
    file->mode = mode;
    file->path = absolute_path(name);
    file->name = hf_format("%s", name);
    hf_view_make(&file->view, HF_TYPE(MPI_BYTE), HF_TYPE(MPI_BYTE), HF_NATIVE, true);
    return file;
}

int hf_file_open(struct hf_comm *comm, const char *name, int mode, const struct hf_info *info, struct hf_file **opened)
{
    uint64_t contexts[2] = {hf_context_propose()};
    HF_TRY(hf_settle_context(comm, contexts, HF_BLOCKING));
    name = without_driver(name);
    struct hf_file *file = make_file(comm, contexts[0], name, mode);
    int error = open_everywhere(file, comm, name, info);
    if (!error) {
        hf_file_take_hints(file, info);
        hf_pointer_service_start(file);
        *opened = file;
        return MPI_SUCCESS;
    }
    /* Revoke the file's communicator too or, after a process failure, announce that this rank will join no collectives
     * on it. Ranks whose open succeeded would otherwise wait for this rank in later calls on the file. */
    if (error == MPIX_ERR_REVOKED)
        hf_comm_revoke(file->comm);
    else if (error == MPIX_ERR_PROC_FAILED)
        hf_schedules_give_up(file->comm);
    hf_release(file);
    return error;
}

static int close_here(struct hf_file *file)
{
    int error = file->syncs_on_close ? hf_storage_flush(file) : MPI_SUCCESS;
    if (close(file->descriptor) && !error)
        error = hf_storage_fail("close", file->path);
    file->descriptor = -1;
    return error;
}

static bool is_first_survivor(const struct hf_comm *comm)
{
    for (int rank = 0; rank < comm->rank; rank++)
        if (hf_comm_peer(comm, rank)->state != HF_PEER_FAILED)
            return false;
    return true;
}

static int remove_path(const char *path)
{
    hf_storage_await_lease();
    return unlink(path) ? hf_storage_fail("delete", path) : MPI_SUCCESS;
}

int hf_file_close(struct hf_file **closed)
{
    struct hf_file *file = *closed;
    int depth = hf_lock_suspend(), error = close_here(file);
    hf_lock_resume(depth);
    HF_CRASH_POINT("file.closed");
    error = hf_share_outcome(file->comm, error);
    hf_pointer_service_stop(file);
    if (file->mode & MPI_MODE_DELETE_ON_CLOSE) {
        int removal = is_first_survivor(file->comm) ? remove_path(file->path) : MPI_SUCCESS;
        if (!error)
            error = hf_share_outcome(file->comm, removal == MPI_ERR_NO_SUCH_FILE ? MPI_SUCCESS : removal);
        /* An NFS client would go on seeing the file until it has opened the directory. */
        if (!file->is_local)
            close(hf_storage_open_folder(file));
    }
    /* The file is freed even if closing failed, but the error must still go to the file's error handler. */
    if (error)
        hf_error_blame(&file->object);
    hf_release(file);
    *closed = NULL;
    return error;
}

int hf_file_delete(const char *name)
{
    return remove_path(without_driver(name));
}
