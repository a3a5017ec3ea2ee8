/* Makes, uses and frees windows until a death ends it, which may leave a window at only some of the survivors.
 * test_random_deaths.py runs it as `making VICTIM DELAY_US`. */
#include "tests/support/faults.h"

static int use_and_free(MPI_Win win, int target)
{
    long old;
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    int error = MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win);
    if (!error) {
        CHECK_OK(MPI_Fetch_and_op(&(long){1}, &old, MPI_LONG, target, 0, MPI_REPLACE, win));
        error = MPI_Win_unlock(target, win);
    }
    CHECK_OK(MPI_Win_free(&win));
    return error;
}

int main(int argc, char **argv)
{
    long cell = 0, *base;
    int error = MPI_SUCCESS;
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_EQUAL(argc, 3);
    return_errors();
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    meet(MPI_COMM_WORLD);
    if (rank == atoi(argv[1]))
        die_after_us(atol(argv[2]));
    for (int round = 0; !error; round++) {
        MPI_Win win;
        error = round % 2 ? MPI_Win_allocate(sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win)
                          : MPI_Win_create(&cell, sizeof cell, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
        if (!error)
            error = use_and_free(win, (rank + round) % size);
    }
    CHECK(error == MPIX_ERR_PROC_FAILED || error == MPIX_ERR_REVOKED);
    meet(MPI_COMM_WORLD);
    return finish();
}
