// RUN: -n 2 => 2
// RUN: -n 2 --virtual-nodes 2 => 2
/* A send that needs an answer ends when its receiver has finalized without giving one, as programs do after an error.
 */
#include "tests/support/check.h"

int main(int argc, char **argv)
{
    static char data[4 << 20];
    MPI_Comm freed;
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &freed));
    if (rank_in(MPI_COMM_WORLD)) {
        CHECK_OK(MPI_Comm_free(&freed));
        return finish();
    }
    CHECK_OK(MPI_Send(data, sizeof data, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
    CHECK_OK(MPI_Ssend(data, 1, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
    CHECK_OK(MPI_Ssend(data, 1, MPI_BYTE, 1, 0, freed));
    CHECK_OK(MPI_Comm_free(&freed));
    return finish();
}
