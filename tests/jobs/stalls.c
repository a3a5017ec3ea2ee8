/* stalls STOP messages|daemon: prints the longest round of a loop that runs until the file STOP exists. A round of the
 * kind "daemon" needs every daemon: it has an agreement, a checkpoint and a line of output. */
#include <mpi-ext.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int rank, goes_on = 1;
    double longest = 0, *state;
    MPI_Win window;
    MPI_Count version;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate(1 << 18, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &state, &window);
    for (long round = 0; goes_on; round++) {
        double began = MPI_Wtime();
        goes_on = access(argv[1], F_OK) != 0;
        usleep(1000);
        MPI_Allreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
        if (!strcmp(argv[2], "daemon")) {
            *state = began;
            MPIX_Comm_agree(MPI_COMM_WORLD, &goes_on);
            MPIX_Win_checkpoint(window, "state", &version);
            puts("a round");
        }
        if (round == 20)
            puts("ready");
        if (round > 20 && MPI_Wtime() - began > longest)
            longest = MPI_Wtime() - began;
        fflush(stdout);
    }
    printf("longest %.1f\n", longest * 1000);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
