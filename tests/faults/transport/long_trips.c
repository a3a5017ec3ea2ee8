/* For the Python tests beside it: long round trips, each checked. */
#include <string.h>

#include "tests/support/check.h"
#include "tests/support/ucx_leaks.h"

int main(int argc, char **argv)
{
    static char bytes[1000000];
    CHECK_OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD);
    for (char turn = 0; turn < 40; turn++) {
        if (turn % 2 == rank) {
            memset(bytes, turn, sizeof bytes);
            CHECK_OK(MPI_Send(bytes, sizeof bytes, MPI_CHAR, !rank, 0, MPI_COMM_WORLD));
        } else {
            CHECK_OK(MPI_Recv(bytes, sizeof bytes, MPI_CHAR, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
            CHECK(bytes[0] == turn && !memcmp(bytes, bytes + 1, sizeof bytes - 1));
        }
    }
    return finish();
}
