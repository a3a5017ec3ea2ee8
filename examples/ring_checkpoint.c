/* Step 2 of docs/surviving.md: the program adds MPIX_Win_checkpoint and MPIX_Win_restore, and needs no error handling.
 * The daemons keep the checkpoint, and restart the ranks after a failure.
 *
 *     mpiexec -n 4 --virtual-nodes 4 --on-failure restart --inject node=2@1s ring_checkpoint */
#include "ring.h"

int main(int argc, char **argv)
{
    static struct state state;
    MPI_Win win;
    MPI_Count version;
    MPI_Init(&argc, &argv);
    read_arguments(argc, argv);
    begin(&state, MPI_COMM_WORLD);

    MPI_Win_create(&state, sizeof state, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPIX_Win_restore(win, "ring", &version);
    say_resumed(&state, MPI_COMM_WORLD);
    while (state.step < steps) {
        advance(&state, MPI_COMM_WORLD);
        MPIX_Win_checkpoint(win, "ring", &version);
    }
    MPI_Win_free(&win);

    uint64_t answer;
    find_answer(&state, MPI_COMM_WORLD, &answer);
    say_answer(answer, MPI_COMM_WORLD);
    return MPI_Finalize();
}
