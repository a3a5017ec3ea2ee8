/* MPI_Finalize succeeds with sends to the dead outstanding. An exit without it is a loss; a finalized rank never is. */
// RUN: -n 4 --on-failure continue => 2
// RUN: -n 4 --on-failure continue --virtual-nodes 4 => 2
#include "tests/support/faults.h"

enum { OBSERVER, EARLY_FINISHER, QUITTER, SLEEPER, LARGE = 8 << 20 };

int main(void)
{
    static char large[LARGE];
    MPI_Init(NULL, NULL);
    return_errors();
    int rank = rank_in(MPI_COMM_WORLD);
    meet(MPI_COMM_WORLD);
    if (rank == QUITTER)
        _exit(0);
    if (rank == SLEEPER) {
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, OBSERVER, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        die_after_us(20000);
        pause();
    }
    if (rank == OBSERVER) {
        MPI_Request request;
        CHECK_EQUAL(MPI_Recv(NULL, 0, MPI_INT, EARLY_FINISHER, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE),
                    MPIX_ERR_PROC_FAILED);
        await_failures(MPI_COMM_WORLD, RANK(QUITTER));
        CHECK_EQUAL(failed_in(MPI_COMM_WORLD), RANK(QUITTER));
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, SLEEPER, 0, MPI_COMM_WORLD));
        CHECK_OK(MPI_Isend(large, LARGE, MPI_BYTE, SLEEPER, 1, MPI_COMM_WORLD, &request));
        CHECK_OK(MPI_Request_free(&request));
    }
    return finish();
}
