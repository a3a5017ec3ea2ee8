/* MPI_Win_shared_query of MPI_PROC_NULL is about the lowest rank that has memory, whether or not it is within reach. */
// RUN: -n 3
// RUN: -n 3 --virtual-nodes 3
#include "tests/support/check.h"

static void check_and_free(MPI_Win win)
{
    MPI_Aint sizes[2];
    int units[2];
    void *bases[2];
    CHECK_OK(MPI_Win_shared_query(win, MPI_PROC_NULL, &sizes[0], &units[0], &bases[0]));
    CHECK_OK(MPI_Win_shared_query(win, 1, &sizes[1], &units[1], &bases[1]));
    CHECK(sizes[0] == sizes[1] && units[0] == units[1] && bases[0] == bases[1]);
    CHECK_OK(MPI_Win_free(&win));
}

int main(void)
{
    MPI_Win win;
    char memory[16], *allocated;
    CHECK_OK(MPI_Init(NULL, NULL));
    MPI_Aint size = (MPI_Aint)8 * rank_in(MPI_COMM_WORLD);
    CHECK_OK(MPI_Win_create(memory, size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    check_and_free(win);
    CHECK_OK(MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &allocated, &win));
    check_and_free(win);
    return finish();
}
