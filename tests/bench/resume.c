/* The ranks checkpoint 4 MiB each, and run allreduces until the kernel kills the last of them, at the time printed as
 * "struck SECONDS". Under the continue policy they repair their communicator; otherwise they are restarted. Each rank
 * prints "repaired SECONDS" once it has restored its state and finished another allreduce. */
#include <string.h>

#include "tests/support/faults.h"

enum { STATE_BYTES = 4 << 20, FUSE_US = 50000, QUIET_US = 100000 };

static char state[STATE_BYTES];

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int compute(MPI_Comm comm)
{
    return MPI_Allreduce(MPI_IN_PLACE, &(int){1}, 1, MPI_INT, MPI_SUM, comm);
}

static MPI_Count restore(MPI_Comm comm, MPI_Win *win)
{
    MPI_Count version;
    CHECK_OK(MPI_Win_create(state, sizeof state, 1, MPI_INFO_NULL, comm, win));
    CHECK_OK(MPI_Win_set_errhandler(*win, MPI_ERRORS_RETURN));
    CHECK_OK(MPIX_Win_restore(*win, "state", &version));
    return version;
}

/* Under the restart policy this does not return. */
static MPI_Comm work_and_repair(MPI_Comm comm, MPI_Win *win)
{
    memset(state, rank_in(comm) + 1, sizeof state);
    CHECK_OK(MPIX_Win_checkpoint(*win, "state", &(MPI_Count){0}));
    memset(state, 0, sizeof state);
    CHECK_OK(MPI_Barrier(comm));
    if (rank_in(comm) == size_of(comm) - 1) {
        double struck = now() + FUSE_US / 1e6;
        die_after_us(FUSE_US);
        printf("struck %.6f\n", struck);
    }
    while (!compute(comm))
        continue;
    CHECK_OK(MPIX_Comm_revoke(comm));
    MPI_Win_free(win);
    CHECK_OK(MPIX_Comm_repair(comm, &comm));
    return comm;
}

int main(int argc, char **argv)
{
    MPI_Comm comm;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    return_errors();
    CHECK_OK(MPIX_Comm_rejoin(&comm));
    if (comm == MPI_COMM_NULL)
        comm = MPI_COMM_WORLD;
    while (!restore(comm, &win))
        comm = work_and_repair(comm, &win);
    CHECK_OK(compute(comm));
    double repaired = now();
    /* Checking and finalizing would take a processor from those who are not done. */
    usleep(QUIET_US);
    CHECK(state[0] == rank_in(comm) + 1 && !memcmp(state, state + 1, sizeof state - 1));
    printf("repaired %.6f\n", repaired);
    MPI_Win_free(&win);
    return MPI_Finalize();
}
