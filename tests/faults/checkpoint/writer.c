/* Makes checkpoints without a break, so that one is nearly always being written. If it finds one to restore, it checks
 * that every byte is of that version, and ends. */
#include <string.h>

#include "tests/support/faults.h"

static unsigned char bytes[2 << 20];

static _Noreturn void write_for_ever(MPI_Win win, int rank)
{
    for (MPI_Count version = 0;;) {
        memset(bytes, (int)((version + 1 + rank) % 256), sizeof bytes);
        CHECK_OK(MPIX_Win_checkpoint(win, "written", &version));
    }
}

int main(int argc, char **argv)
{
    MPI_Win win;
    MPI_Count version;
    CHECK_OK(MPI_Init(&argc, &argv));
    int rank = rank_in(MPI_COMM_WORLD);
    CHECK_OK(MPI_Win_create(bytes, sizeof bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK(MPIX_Win_restore(win, "written", &version));
    if (!version)
        write_for_ever(win, rank);
    for (size_t i = 0; i < sizeof bytes; i++)
        CHECK_EQUAL(bytes[i], (version + rank) % 256);
    printf("restored %lld\n", (long long)version);
    CHECK_OK(MPI_Win_free(&win));
    return finish();
}
