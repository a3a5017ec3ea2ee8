/* A window can still be made after every rank has connected to every other. test_descriptors.py runs this. */
#include "tests/support/check.h"

enum { BLOCK = 1024, MOST_RANKS = 64 };

int main(void)
{
    static char sent[MOST_RANKS * BLOCK], received[MOST_RANKS * BLOCK];
    void *base;
    MPI_Win win;
    MPI_Init(NULL, NULL);
    CHECK(size_of(MPI_COMM_WORLD) <= MOST_RANKS);
    CHECK_OK(MPI_Alltoall(sent, BLOCK, MPI_CHAR, received, BLOCK, MPI_CHAR, MPI_COMM_WORLD));
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_OK(MPI_Win_allocate(64, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win));
    CHECK_OK(MPI_Win_free(&win));
    return finish();
}
