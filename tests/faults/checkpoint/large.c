/* Makes a checkpoint of 32 MiB, and says whether there was memory for it. */
#include "tests/support/check.h"

static char bytes[32 << 20];

int main(int argc, char **argv)
{
    MPI_Win win;
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_OK(MPI_Win_create(bytes, sizeof bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    int error = MPIX_Win_checkpoint(win, "large", &(MPI_Count){0});
    CHECK(!error || error == MPI_ERR_NO_MEM);
    puts(error ? "no memory" : "saved");
    CHECK_OK(MPI_Win_free(&win));
    return MPI_Finalize();
}
