/* Raises every error class, but the four that docs/conformance.md says are never raised. The classes of the tools
 * interface are in tests/mpi/tools. */
// RUN: -n 3 --on-failure continue --virtual-nodes 3 => 2
// RUN: HOLDFAST_IO_SYNC_ON_CLOSE=always -n 3 --on-failure continue --virtual-nodes 2 => 2
#include <errno.h>
#include <sys/syscall.h>

#include "tests/mpi/io/scratch.h"
#include "tests/support/faults.h"

#define RAISES(class, call)       \
    do {                          \
        CHECK_EQUAL(call, class); \
        raised[class] = true;     \
    } while (0)

static MPI_Comm world = MPI_COMM_WORLD, self = MPI_COMM_SELF;
static bool raised[MPIX_ERR_REVOKED + 1];
static int data[2], number, disk_error, syncs;

/* These two stand in for the C library's, since a test cannot count on a disk with quotas. */
ssize_t pwrite(int descriptor, const void *bytes, size_t size, off_t offset)
{
    errno = disk_error;
    return disk_error ? -1 : syscall(SYS_pwrite64, descriptor, bytes, size, offset);
}

int fsync(int descriptor)
{
    syncs++;
    errno = disk_error;
    return disk_error ? -1 : (int)syscall(SYS_fsync, descriptor);
}

static void raise_in_messages(void)
{
    MPI_Request request = MPI_REQUEST_NULL;
    RAISES(MPI_ERR_BUFFER, MPI_Send(NULL, 1, MPI_INT, 0, 0, self));
    RAISES(MPI_ERR_COUNT, MPI_Send(data, -1, MPI_INT, 0, 0, self));
    RAISES(MPI_ERR_TYPE, MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, self));
    RAISES(MPI_ERR_TAG, MPI_Send(data, 1, MPI_INT, 0, -5, self));
    RAISES(MPI_ERR_COMM, MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL));
    RAISES(MPI_ERR_RANK, MPI_Send(data, 1, MPI_INT, 1, 0, self));
    RAISES(MPI_ERR_REQUEST, MPI_Start(&request));
    RAISES(MPI_ERR_TRUNCATE, MPI_Sendrecv(data, 2, MPI_INT, 0, 0, &number, 1, MPI_INT, 0, 0, self, MPI_STATUS_IGNORE));
    RAISES(MPI_ERR_ROOT, MPI_Bcast(data, 1, MPI_INT, 1, self));
    RAISES(MPI_ERR_OP, MPI_Allreduce(data, &number, 1, MPI_INT, MPI_MAXLOC, self));
}

static void raise_in_local_calls(void)
{
    static char long_text[2 * MPI_MAX_INFO_VAL];
    MPI_Info info;
    MPI_Datatype type;
    RAISES(MPI_ERR_GROUP, MPI_Group_size(MPI_GROUP_NULL, &number));
    RAISES(MPI_ERR_TOPOLOGY, MPI_Cartdim_get(self, &number));
    RAISES(MPI_ERR_DIMS, MPI_Dims_create(7, 2, (int[]){2, 0}));
    RAISES(MPI_ERR_ARG, MPI_Comm_size(self, NULL));
    RAISES(MPI_ERR_OTHER, MPI_Init(NULL, NULL));
    RAISES(MPI_ERR_KEYVAL, MPI_Comm_delete_attr(self, MPI_KEYVAL_INVALID));
    RAISES(MPI_ERR_VALUE_TOO_LARGE, MPI_Type_vector_c(2, 1, INT64_MAX / 2, MPI_INT, &type));
    RAISES(MPI_ERR_SESSION, MPI_Session_get_num_psets(MPI_SESSION_NULL, MPI_INFO_NULL, &number));
    RAISES(MPI_ERR_ERRHANDLER, MPI_Comm_set_errhandler(self, MPI_ERRHANDLER_NULL));
    RAISES(MPI_ERR_INFO, MPI_Info_get_nkeys(MPI_INFO_NULL, &number));
    CHECK_OK(MPI_Info_create(&info));
    memset(long_text, 'x', sizeof long_text - 1);
    RAISES(MPI_ERR_INFO_KEY, MPI_Info_set(info, long_text, "value"));
    RAISES(MPI_ERR_INFO_VALUE, MPI_Info_set(info, "key", long_text));
    RAISES(MPI_ERR_INFO_NOKEY, MPI_Info_delete(info, "key"));
    CHECK_OK(MPI_Info_set(info, "mpi_integer_size", "3"));
    RAISES(MPI_ERR_ABI, MPI_Abi_set_fortran_info(info));
    CHECK_OK(MPI_Info_free(&info));
}

static void raise_in_processes(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm made;
    RAISES(MPI_ERR_NAME, MPI_Lookup_name("unpublished", MPI_INFO_NULL, port));
    RAISES(MPI_ERR_SERVICE, MPI_Unpublish_name("unpublished", MPI_INFO_NULL, "port"));
    RAISES(MPI_ERR_PORT, MPI_Comm_connect("no port", MPI_INFO_NULL, 0, self, &made));
    RAISES(MPI_ERR_SPAWN,
           MPI_Comm_spawn("/no/such/program", MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, self, &made, MPI_ERRCODES_IGNORE));
}

static void raise_in_windows(void)
{
    MPI_Win win;
    void *base;
    RAISES(MPI_ERR_WIN, MPI_Win_fence(0, MPI_WIN_NULL));
    RAISES(MPI_ERR_SIZE, MPI_Win_create(data, -1, 1, MPI_INFO_NULL, self, &win));
    RAISES(MPI_ERR_DISP, MPI_Win_create(data, 1, 0, MPI_INFO_NULL, self, &win));
    RAISES(MPI_ERR_NO_MEM, MPI_Win_allocate((MPI_Aint)1 << 50, 1, MPI_INFO_NULL, self, &base, &win));
    RAISES(MPI_ERR_RMA_SHARED, MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, world, &base, &win));
    CHECK_OK(MPI_Win_create(data, sizeof data, 1, MPI_INFO_NULL, self, &win));
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    RAISES(MPI_ERR_RMA_FLAVOR, MPI_Win_attach(win, &number, 1));
    RAISES(MPI_ERR_RMA_SYNC, MPI_Win_unlock(0, win));
    RAISES(MPI_ERR_LOCKTYPE, MPI_Win_lock(0, 0, 0, win));
    RAISES(MPI_ERR_ASSERT, MPI_Win_lock_all(1, win));
    CHECK_OK(MPI_Win_lock_all(0, win));
    RAISES(MPI_ERR_RMA_RANGE, MPI_Put(&number, 1, MPI_INT, 0, sizeof data, 1, MPI_INT, win));
    CHECK(!MPI_Win_unlock_all(win) && !MPI_Win_free(&win));
    CHECK_OK(MPI_Win_create_dynamic(MPI_INFO_NULL, self, &win));
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Win_attach(win, data, sizeof data));
    RAISES(MPI_ERR_RMA_ATTACH, MPI_Win_attach(win, data + 1, 1));
    RAISES(MPI_ERR_BASE, MPI_Win_detach(win, &number));
    CHECK_OK(MPI_Win_free(&win));
}

static int has_no_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    (void)type, (void)state;
    *extent = 0;
    return MPI_ERR_OTHER;
}

static int write_with(MPI_File file, int error)
{
    disk_error = error;
    error = MPI_File_write_at(file, 0, data, 1, MPI_INT, MPI_STATUS_IGNORE);
    disk_error = 0;
    return error;
}

static void raise_in_files(void)
{
    enum { NEW = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_WRONLY };
    MPI_File file, second;
    RAISES(MPI_ERR_FILE, MPI_File_sync(MPI_FILE_NULL));
    RAISES(MPI_ERR_AMODE, MPI_File_open(world, "data", 0, MPI_INFO_NULL, &file));
    RAISES(MPI_ERR_BAD_FILE, MPI_File_open(world, ".", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    RAISES(MPI_ERR_NO_SUCH_FILE, MPI_File_open(world, "data", MPI_MODE_RDONLY, MPI_INFO_NULL, &file));
    RAISES(MPI_ERR_FILE_IN_USE, MPI_File_open(world, "/proc/self/exe", MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    CHECK_OK(MPI_File_open(world, "data", NEW, MPI_INFO_NULL, &file));
    RAISES(MPI_ERR_FILE_EXISTS, MPI_File_open(world, "data", NEW, MPI_INFO_NULL, &second));
    RAISES(MPI_ERR_ACCESS, MPI_File_read(file, data, 1, MPI_INT, MPI_STATUS_IGNORE));
    RAISES(MPI_ERR_NOT_SAME, MPI_File_set_size(file, rank_in(world)));
    RAISES(MPI_ERR_QUOTA, write_with(file, EDQUOT));
    RAISES(MPI_ERR_NO_SPACE, write_with(file, ENOSPC));
    RAISES(MPI_ERR_READ_ONLY, write_with(file, EROFS));
    RAISES(MPI_ERR_IO, write_with(file, EIO));
    CHECK_OK(write_with(file, 0));
    CHECK_OK(MPI_Register_datarep("odd", MPI_CONVERSION_FN_NULL, MPI_CONVERSION_FN_NULL, has_no_extent, NULL));
    RAISES(MPI_ERR_DUP_DATAREP, MPI_Register_datarep("odd", NULL, NULL, has_no_extent, NULL));
    RAISES(MPI_ERR_CONVERSION, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "odd", MPI_INFO_NULL));
    RAISES(MPI_ERR_UNSUPPORTED_DATAREP, MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "even", MPI_INFO_NULL));

    /* One rank's disk fails while the file is closed. Every rank is told, if the disk is waited for. */
    disk_error = rank_in(world) ? 0 : EIO;
    int error = MPI_File_close(&file);
    disk_error = 0;
    CHECK(syncs == 1 || (!syncs && !getenv("HOLDFAST_IO_SYNC_ON_CLOSE")));
    CHECK_EQUAL(error, syncs ? MPI_ERR_IO : MPI_SUCCESS);

    CHECK_OK(MPI_File_open(world, "data", MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE,
                           MPI_INFO_NULL, &file));
    RAISES(MPI_ERR_UNSUPPORTED_OPERATION, MPI_File_seek(file, 0, MPI_SEEK_SET));
    CHECK_OK(MPI_File_close(&file));
}

static void raise_by_failure(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    meet(world);
    die_if(rank_in(world) == 2);
    RAISES(MPIX_ERR_PROC_FAILED, MPI_Recv(data, 1, MPI_INT, 2, 0, world, statuses));
    CHECK_OK(MPI_Irecv(data, 1, MPI_INT, 0, 0, self, &requests[0]));
    CHECK_OK(MPI_Irecv(&number, 1, MPI_INT, 2, 0, world, &requests[1]));
    RAISES(MPI_ERR_IN_STATUS, MPI_Waitall(2, requests, statuses));
    RAISES(MPI_ERR_PENDING, statuses[0].MPI_ERROR);
    CHECK(!MPI_Cancel(requests) && !MPI_Wait(requests, statuses));
    CHECK_OK(MPI_Irecv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, world, requests));
    RAISES(MPIX_ERR_PROC_FAILED_PENDING, MPI_Wait(requests, statuses));
    meet(world);
    CHECK_OK(MPIX_Comm_revoke(world));
    RAISES(MPIX_ERR_REVOKED, MPI_Wait(requests, statuses));
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    return_errors();
    raise_in_messages();
    raise_in_local_calls();
    raise_in_processes();
    raise_in_windows();
    enter_scratch();
    raise_in_files();
    leave_scratch(world);
    raise_by_failure();
    for (int class = 1; class <= MPI_ERR_ABI; class += 1)
        if (raised[class] == (class == MPI_ERR_UNKNOWN || class == MPI_ERR_INTERN || class == MPI_ERR_RMA_CONFLICT ||
                              class == MPI_ERR_PROC_ABORTED))
            FAIL("class %d was%s raised", class, raised[class] ? "" : " not");
    return finish();
}
