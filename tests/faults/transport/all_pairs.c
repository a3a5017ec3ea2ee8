/* For test_ports.py: every pair of ranks talks, and then the job needs more of its daemons' descriptors. */
#include "tests/support/check.h"

int main(int argc, char **argv)
{
    MPI_Win win;
    void *base;
    CHECK_OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int step = 1, from; step < size; step++) {
        CHECK_OK(MPI_Sendrecv(&rank, 1, MPI_INT, (rank + step) % size, step, &from, 1, MPI_INT, MPI_ANY_SOURCE, step,
                              MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK_EQUAL((from + step) % size, rank);
    }
    CHECK_OK(MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win));
    CHECK_OK(MPIX_Win_checkpoint(win, "state", &(MPI_Count){0}));
    CHECK_OK(MPI_Win_free(&win));
    return finish();
}
