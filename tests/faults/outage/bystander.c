/* Needs the cluster's oldest member again and again: it spawns a process and commits a checkpoint in each round, until
 * the file that its argument names exists. */
#include <unistd.h>

#include "tests/support/check.h"

int main(int argc, char **argv)
{
    MPI_Comm parent, child;
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_OK(MPI_Comm_get_parent(&parent));
    if (parent != MPI_COMM_NULL) {
        CHECK_OK(MPI_Comm_disconnect(&parent));
        return MPI_Finalize();
    }
    long *round;
    MPI_Win window;
    MPI_Info here;
    CHECK_OK(MPI_Info_create(&here));
    CHECK_OK(MPI_Info_set(here, "host", getenv("HOLDFAST_NODE")));
    CHECK_OK(MPI_Win_allocate(sizeof *round, 1, MPI_INFO_NULL, MPI_COMM_SELF, &round, &window));
    for (*round = 0; access(argv[1], F_OK); ++*round) {
        MPI_Count version;
        CHECK_OK(MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, here, 0, MPI_COMM_SELF, &child, MPI_ERRCODES_IGNORE));
        CHECK_OK(MPI_Comm_disconnect(&child));
        CHECK_OK(MPIX_Win_checkpoint(window, "round", &version));
        puts("round");
        usleep(200 * 1000);
    }
    CHECK_OK(MPI_Win_free(&window));
    CHECK_OK(MPI_Info_free(&here));
    return finish();
}
