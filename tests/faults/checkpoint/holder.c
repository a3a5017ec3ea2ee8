/* Restores a checkpoint, or makes the first, and waits to be killed. With an argument, a second checkpoint instead
 * finds no room: in the last "rank", or in its "daemon". */
#include <string.h>
#include <sys/resource.h>

#include "tests/support/faults.h"

static const char name[] = "../a b";
static char bytes[600000];

static void check_bytes(int rank)
{
    for (size_t i = 0; i < sizeof bytes; i++)
        CHECK_EQUAL(bytes[i], rank + 1);
}

static int starve(MPI_Win win, int rank, const char *where)
{
    MPI_Count version;
    if (rank == size_of(MPI_COMM_WORLD) - 1)
        CHECK(!prlimit(strcmp(where, "rank") ? getppid() : 0, RLIMIT_FSIZE,
                       &(struct rlimit){sizeof bytes / 2, sizeof bytes / 2}, NULL));
    memset(bytes, 0, sizeof bytes);
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    CHECK_EQUAL(MPIX_Win_checkpoint(win, name, &version), MPI_ERR_NO_MEM);
    CHECK_OK(MPIX_Win_restore(win, name, &version));
    CHECK_EQUAL(version, 1);
    check_bytes(rank);
    CHECK_OK(MPI_Win_free(&win));
    return finish();
}

int main(int argc, char **argv)
{
    MPI_Win win;
    MPI_Count restored, saved;
    CHECK_OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD);
    CHECK_OK(MPI_Win_create(bytes, sizeof bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK(MPIX_Win_restore(win, name, &restored));
    if (!restored) {
        memset(bytes, rank + 1, sizeof bytes);
        CHECK_OK(MPIX_Win_checkpoint(win, name, &saved));
    }
    check_bytes(rank);
    if (argc > 1)
        return starve(win, rank, argv[1]);
    printf("holding %d %d restored %lld\n", rank, getppid(), (long long)restored);
    for (;;)
        pause();
}
