/* Spawns pairs of children, over and over. Each child takes the seat of one that has exited, and its last message may
 * still be unread then. The argument is the number of rounds. */
// RUN: -n 1 -- 30
// RUN: -n 1 --virtual-nodes 2 --on-failure continue -- 12
#include <string.h>
#include <sys/stat.h>

#include "tests/support/descriptors.h"
#include "tests/support/faults.h"

enum { RING_BYTES = 260 * 1024, RINGS_AT_ONCE = 40 };

static int run_child(MPI_Comm parent)
{
    int round, rank = rank_in(MPI_COMM_WORLD), sum;
    CHECK_OK(MPI_Recv(&round, 1, MPI_INT, 0, 0, parent, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Allreduce(&round, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    CHECK_OK(MPI_Send(&(int){sum + rank}, 1, MPI_INT, 0, 0, parent));
    CHECK_OK(MPI_Finalize());
    return 0;
}

static void collect(MPI_Comm *children, int round)
{
    for (int child = 0, answer; child < 2; child++) {
        CHECK_OK(MPI_Recv(&answer, 1, MPI_INT, child, 0, *children, MPI_STATUS_IGNORE));
        CHECK_EQUAL(answer, 2 * round + child);
    }
    CHECK_OK(MPI_Comm_free(children));
}

static long long bytes_of(const char *name)
{
    for (int fd = -1; (fd = next_descriptor(fd)) >= 0;) {
        char path[32], target[64] = "";
        struct stat file;
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, name) && !fstat(fd, &file))
            return file.st_blocks * 512;
    }
    return -1;
}

int main(int argc, char **argv)
{
    MPI_Comm parent, children[2];
    CHECK_OK(MPI_Init(&argc, &argv));
    CHECK_OK(MPI_Comm_get_parent(&parent));
    if (parent != MPI_COMM_NULL)
        return run_child(parent);
    int rounds = (int)strtol(argv[1], NULL, 10);
    for (int round = 0; round < rounds; round++) {
        CHECK_OK(MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, MPI_COMM_SELF, &children[round % 2],
                                MPI_ERRCODES_IGNORE));
        for (int child = 0; child < 2; child++)
            CHECK_OK(MPI_Send(&round, 1, MPI_INT, child, 0, children[round % 2]));
        if (round)
            collect(&children[(round - 1) % 2], round - 1);
    }
    collect(&children[(rounds - 1) % 2], rounds - 1);
    /* A page stays of each ring that came to this process. */
    long long bytes = bytes_of("holdfast-rings");
    CHECK(bytes >= 0 && bytes < (long long)RINGS_AT_ONCE * RING_BYTES + 2LL * rounds * getpagesize());
    return finish();
}
