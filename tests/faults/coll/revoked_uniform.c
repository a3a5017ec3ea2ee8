// RUN: -n 2 --on-failure continue => 2
/* A member revokes and finalizes, so the agreement that ends a uniform collective lacks it. The other hears of both
 * at once, and must be told of the revoke: no one has failed. */
#include "tests/support/faults.h"

int main(void)
{
    MPI_Info info;
    MPI_Comm uniform;
    MPI_Request request;
    CHECK_OK(MPI_Init(NULL, NULL));
    return_errors();
    CHECK_OK(MPI_Info_create(&info));
    CHECK_OK(MPI_Info_set(info, "mpi_error_uniform", "coll"));
    CHECK_OK(MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &uniform));
    CHECK_OK(MPI_Info_free(&info));
    int pids[2], signal_number;
    sigset_t cue;
    sigemptyset(&cue);
    sigaddset(&cue, SIGUSR1);
    CHECK(!pthread_sigmask(SIG_BLOCK, &cue, NULL));
    CHECK_OK(MPI_Allgather(&(int){getpid()}, 1, MPI_INT, pids, 1, MPI_INT, MPI_COMM_WORLD));
    if (rank_in(uniform)) {
        CHECK(!sigwait(&cue, &signal_number));
        CHECK_OK(MPIX_Comm_revoke(uniform));
        CHECK(!kill(pids[0], SIGUSR1));
    } else {
        /* The root's part is done at once, and it then stays out of MPI. */
        CHECK_OK(MPI_Ibcast(pids, 2, MPI_INT, 0, uniform, &request));
        CHECK(!kill(pids[1], SIGUSR1));
        CHECK(!sigwait(&cue, &signal_number));
        /* The other's next sleep is in MPI_Finalize. */
        while (state_of(pids[1]) != 'S')
            usleep(1000);
        CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    }
    CHECK_OK(MPI_Comm_free(&uniform));
    return finish();
}
