/* The empty job. It is a program of its own, so that it loads no library that another row needs. */
#include <mpi.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    return MPI_Finalize();
}
