/* Rank 1 is killed once, with "early" before MPI_Init. The job is then made whole, by a repair or a restart. With
 * "reading", the ranks read their input. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *launcher_rank = getenv("PMIX_RANK");
    int doomed = launcher_rank && !strcmp(launcher_rank, "1"), rank, size, sum;
    if (doomed && argc > 1 && !strcmp(argv[1], "early"))
        raise(SIGKILL);
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (doomed)
        raise(SIGKILL);
    while (argc > 1 && !strcmp(argv[1], "reading") && getchar() != EOF)
        continue;
    MPI_Comm comm;
    MPIX_Comm_rejoin(&comm);
    if (comm == MPI_COMM_NULL)
        MPIX_Comm_repair(MPI_COMM_WORLD, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (!MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, comm))
        printf("sum %d of %d\n", sum, size);
    return MPI_Finalize();
}
