/* opener PATH MODE: opens the file on all ranks, and says with which class that ended. Writers add their rank. */
#include <string.h>

#include "tests/support/check.h"

int main(int argc, char **argv)
{
    MPI_File file;
    MPI_Init(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD), mode = !strcmp(argv[2], "read")     ? MPI_MODE_RDONLY
                                               : !strcmp(argv[2], "update") ? MPI_MODE_RDWR
                                                                            : MPI_MODE_CREATE | MPI_MODE_WRONLY;
    int error = MPI_File_open(MPI_COMM_WORLD, argv[1], mode, MPI_INFO_NULL, &file);
    CHECK(!error || error == MPI_ERR_NO_SUCH_FILE || error == MPI_ERR_BAD_FILE);
    puts(!error ? "opened" : error == MPI_ERR_BAD_FILE ? "bad file" : "no such file");
    if (!error && mode != MPI_MODE_RDONLY)
        CHECK_OK(MPI_File_write_at(file, rank, &(char){(char)('0' + rank)}, 1, MPI_CHAR, MPI_STATUS_IGNORE));
    if (!error)
        CHECK_OK(MPI_File_close(&file));
    return MPI_Finalize();
}
