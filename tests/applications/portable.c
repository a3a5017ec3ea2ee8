/* For MPICH's mpicc_abi to build. */
#include <mpi.h>
#include <stdio.h>

int main(void)
{
    int rank, size, received, sum;
    MPI_Status status;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Sendrecv(&(int){10 + rank}, 1, MPI_INT, (rank + 1) % size, 3, &received, 1, MPI_INT, (rank + size - 1) % size,
                 MPI_ANY_TAG, MPI_COMM_WORLD, &status);
    MPI_Allreduce(&received, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (!rank)
        printf("ABI %d: %d from rank %d with tag %d, sum %d\n", MPI_ABI_VERSION, received, status.MPI_SOURCE,
               status.MPI_TAG, sum);
    return MPI_Finalize();
}
