/* A large checkpoint's memory is used again, but never while a version that can still be read is in it. */
// RUN: -n 2
// RUN: -n 2 --virtual-nodes 2
#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/check.h"

enum { BYTES = 1500000, ROUNDS = 8 };

static char state[BYTES], extra[100], seen[BYTES + sizeof extra];
static int rank;

/* Counts the checkpoint files that this process has open. */
static int count_files(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char target[128] = "";
        count += readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
                 strstr(target, "holdfast-checkpoint");
    }
    closedir(folder);
    return count;
}

static MPI_Count save(MPI_Win win, const char *name, int value)
{
    MPI_Count version;
    memset(state, value + rank, sizeof state);
    memset(extra, value + rank, sizeof extra);
    CHECK_OK(MPIX_Win_checkpoint(win, name, &version));
    return version;
}

static void check_saved(const char *name, MPI_Count version, int value, MPI_Aint size)
{
    for (int owner = 0; owner < 2; owner++) {
        CHECK_OK(MPIX_Checkpoint_read(name, version, owner, 0, size, seen));
        CHECK(seen[0] == value + owner && !memcmp(seen, seen + 1, (size_t)size - 1));
    }
}

int main(int argc, char **argv)
{
    MPI_Win win;
    MPI_Init(&argc, &argv);
    rank = rank_in(MPI_COMM_WORLD);
    CHECK_OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK(MPI_Win_attach(win, state, sizeof state));
    MPI_Count lasting = save(win, "lasting", 100);
    for (int round = 0; round < ROUNDS; round++) {
        if (round == ROUNDS / 2)
            CHECK_OK(MPI_Win_attach(win, extra, sizeof extra));
        MPI_Count version = save(win, "changing", 2 * round);
        check_saved("changing", version, 2 * round, round < ROUNDS / 2 ? sizeof state : sizeof seen);
        check_saved("lasting", lasting, 100, sizeof state);
    }
    CHECK_EQUAL(count_files(), 0);
    CHECK_OK(MPI_Win_free(&win));
    check_saved("lasting", lasting, 100, sizeof state);
    return finish();
}
