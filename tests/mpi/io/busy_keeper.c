/* The first use of the shared pointer completes while rank 0, which keeps it, makes no MPI call. */
// RUN: -n 3
// RUN: -n 3 --virtual-nodes 3
#include <time.h>
#include <unistd.h>

#include "tests/mpi/io/scratch.h"

enum { PATIENCE_S = 30 };

static MPI_File left_open;

static void await_file(const char *name)
{
    for (time_t start = time(NULL); access(name, F_OK); usleep(1000))
        CHECK(time(NULL) - start < PATIENCE_S);
    CHECK(!unlink(name));
}

static void make_file(const char *name)
{
    FILE *file = fopen(name, "w");
    CHECK(file && !fclose(file));
}

/* The last rank has had the least to do with rank 0. */
static void use_pointer(int mode)
{
    MPI_File file;
    char byte = 'x';
    int rank = rank_in(MPI_COMM_WORLD);
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, &file));
    if (!rank) {
        make_file("computing");
        await_file("done");
    } else if (rank == size_of(MPI_COMM_WORLD) - 1) {
        await_file("computing");
        byte = mode & MPI_MODE_RDONLY ? 0 : byte;
        CHECK_OK(mode & MPI_MODE_RDONLY ? MPI_File_read_shared(file, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE)
                                        : MPI_File_write_shared(file, &byte, 1, MPI_CHAR, MPI_STATUS_IGNORE));
        make_file("done");
    }
    CHECK_OK(MPI_File_close(&file));
    CHECK_EQUAL(byte, 'x');
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    enter_scratch();
    use_pointer(MPI_MODE_CREATE | MPI_MODE_WRONLY);
    use_pointer(MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    /* One that is left open must not disturb the end. */
    CHECK_OK(MPI_File_open(MPI_COMM_WORLD, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &left_open));
    leave_scratch(MPI_COMM_WORLD);
    return finish();
}
