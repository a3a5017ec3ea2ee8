/* For the Python tests beside it: long round trips, each checked. With an argument, they go on until that file
 * exists. */
#include <string.h>
#include <unistd.h>

#include "tests/support/check.h"
#include "tests/support/ucx_leaks.h"

int main(int argc, char **argv)
{
    static char bytes[1000000];
    CHECK_OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD);
    for (int count = 0, goes_on = 1; goes_on; count++) {
        char turn = (char)(count % 100);
        goes_on = argc > 1 ? access(argv[1], F_OK) : count < 40;
        CHECK_OK(MPI_Bcast(&goes_on, 1, MPI_INT, 0, MPI_COMM_WORLD));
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
