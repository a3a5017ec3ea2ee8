/* For test_ports.py. Rank 0 makes no call until the file "listen" exists. The others send to it once "dial" does. With
 * an argument, all then make a checkpoint each time that a file numbered from 1 appears. */
#include <unistd.h>

#include "tests/support/check.h"
#include "tests/support/ucx_leaks.h"

static void await_file(const char *name)
{
    while (access(name, F_OK))
        usleep(20000);
}

static void checkpoint(int count)
{
    static char state[100000];
    MPI_Win win;
    CHECK_OK(MPI_Win_create(state, sizeof state, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    for (int i = 1; i <= count; i++) {
        await_file((char[]){(char)('0' + i), '\0'});
        CHECK_OK(MPIX_Win_checkpoint(win, "state", &(MPI_Count){0}));
        puts("saved");
    }
    CHECK_OK(MPI_Win_free(&win));
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), sum = 0;
    printf("rank %d is %d of %d\n", rank, getpid(), getppid());
    await_file(rank ? "dial" : "listen");
    if (rank) {
        CHECK_OK(MPI_Send(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD));
        puts("sent");
    }
    for (int i = 1, value; !rank && i < size; i++) {
        CHECK_OK(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        sum += value;
    }
    CHECK_OK(MPI_Bcast(&sum, 1, MPI_INT, 0, MPI_COMM_WORLD));
    CHECK_EQUAL(sum, size * (size - 1) / 2);
    if (argc > 1)
        checkpoint((int)strtol(argv[1], NULL, 10));
    return finish();
}
