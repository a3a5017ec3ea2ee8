/* MPI_File_close syncs a file's data and a new file's name, and a long write starts the write-back before that. */
// RUN: -n 2
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/mpi/io/scratch.h"

enum { BYTES = 12 << 20 };

static int file_syncs, folder_syncs, write_backs;
static char data[BYTES];

static int count_sync(int fd)
{
    struct stat status;
    CHECK(!fstat(fd, &status));
    ++*(S_ISDIR(status.st_mode) ? &folder_syncs : &file_syncs);
    return 0;
}

int fsync(int fd)
{
    return count_sync(fd);
}

int fdatasync(int fildes)
{
    return count_sync(fildes);
}

int sync_file_range(int fd, off64_t offset, off64_t count, unsigned flags)
{
    CHECK(fd >= 0 && offset >= 0 && count > 0 && flags == SYNC_FILE_RANGE_WRITE);
    write_backs++;
    return 0;
}

static void write_and_close(int mode, int bytes)
{
    MPI_File file;
    file_syncs = folder_syncs = write_backs = 0;
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, "data", mode | MPI_MODE_WRONLY, MPI_INFO_NULL, &file));
    CHECK_OK(
        MPI_File_write_at(file, (MPI_Offset)rank_in(MPI_COMM_WORLD) * bytes, data, bytes, MPI_BYTE, MPI_STATUS_IGNORE));
    CHECK_EQUAL(file_syncs, 0);
    CHECK_OK(MPI_File_close(&file));
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    enter_scratch();
    write_and_close(MPI_MODE_CREATE, 1);
    CHECK(file_syncs == 1 && folder_syncs == !rank_in(MPI_COMM_WORLD) && !write_backs);
    write_and_close(MPI_MODE_CREATE, BYTES);
    CHECK(file_syncs == 1 && !folder_syncs && write_backs);
    write_and_close(MPI_MODE_DELETE_ON_CLOSE, BYTES);
    CHECK(!file_syncs && !folder_syncs && !write_backs);
    leave_scratch(MPI_COMM_WORLD);
    return finish();
}
