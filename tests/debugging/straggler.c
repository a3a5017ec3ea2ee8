/* The rank that the argument names comes late to each step, and one of two calls of MPI_Allreduce takes the wait. */
#include <unistd.h>

#include "tests/support/check.h"

enum { STEPS = 20, HALO_BYTES = 100 * 1000, LATE_US = 30 * 1000 };

int main(int argc, char **argv)
{
    static char halo[2][HALO_BYTES];
    MPI_Init(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), sum = 0;
    for (int step = 0; step < STEPS; step++) {
        if (rank == strtol(argv[1], NULL, 10))
            usleep(LATE_US);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD); /* hot */
        MPI_Sendrecv(halo[0], HALO_BYTES, MPI_CHAR, (rank + 1) % size, 0, halo[1], HALO_BYTES, MPI_CHAR,
                     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    return finish();
}
