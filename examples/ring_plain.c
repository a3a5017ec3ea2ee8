/* A plain MPI program, with no provision for failures. docs/snapshots.md shows how it outlives a node all the same.
 *
 *     mpiexec -n 4 --virtual-nodes 4 --on-failure rollback --snapshot-every 0.2 --inject node=2@1s ring_plain */
#include "ring.h"

int main(int argc, char **argv)
{
    static struct state state;
    MPI_Init(&argc, &argv);
    read_arguments(argc, argv);
    begin(&state, MPI_COMM_WORLD);
    while (state.step < steps) {
        advance(&state, MPI_COMM_WORLD);
        if (state.step % 100 == 0 && !rank_in(MPI_COMM_WORLD))
            printf("step %ld\n", state.step);
    }

    uint64_t answer;
    find_answer(&state, MPI_COMM_WORLD, &answer);
    say_answer(answer, MPI_COMM_WORLD);
    return MPI_Finalize();
}
