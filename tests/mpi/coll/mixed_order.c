/* Ranks may order a nonblocking collective and a blocking one differently, as a prebuilt mpi4py's Iagree does. */
// RUN: -n 3
// RUN: -n 4 --virtual-nodes 2
#include "tests/support/check.h"

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int early = 0; early < size; early++) {
        int one = 1, sum = 0, most = 0;
        MPI_Request request;
        if (rank == early)
            CHECK_OK(MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request));
        CHECK_OK(MPI_Allreduce(&rank, &most, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD));
        if (rank != early)
            CHECK_OK(MPI_Iallreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK(sum == size && most == size - 1);
    }
    return finish();
}
