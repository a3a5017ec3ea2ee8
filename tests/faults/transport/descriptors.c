// RUN: HOLDFAST_NETWORK=tcp -n 24 --virtual-nodes 2 -- 16
// RUN: HOLDFAST_NETWORK=tcp -n 4 --virtual-nodes 2 -- 1024
/* The library's descriptors take nothing from the program's soft limit, which is the argument, and the library works
 * when the program has used that up. */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <unistd.h>

#include "tests/support/check.h"

static int opened[FD_SETSIZE], opened_count;

/* Opens all that it can, and returns how many it holds. */
static int fill(void)
{
    for (int fd; (fd = open("/dev/null", O_RDONLY)) >= 0; opened[opened_count++] = fd)
        CHECK(fd < FD_SETSIZE);
    CHECK_EQUAL(errno, EMFILE);
    return opened_count;
}

static void empty(void)
{
    while (opened_count)
        CHECK(!close(opened[--opened_count]));
}

/* Each block is long enough to go straight to the root, or from it. */
static void meet_everyone(int root)
{
    static int blocks[24][512], own[512];
    own[0] = rank_in(MPI_COMM_WORLD);
    CHECK_OK(MPI_Gather(own, 512, MPI_INT, blocks, 512, MPI_INT, root, MPI_COMM_WORLD));
    own[0] = -1;
    CHECK_OK(MPI_Scatter(blocks, 512, MPI_INT, own, 512, MPI_INT, root, MPI_COMM_WORLD));
    CHECK_EQUAL(own[0], rank_in(MPI_COMM_WORLD));
}

static MPI_Win make_saved_window(void)
{
    MPI_Win win;
    void *base;
    CHECK_OK(MPI_Win_allocate(2 << 20, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win));
    CHECK_OK(MPIX_Win_checkpoint(win, "state", &(MPI_Count){0}));
    CHECK_OK(MPIX_Win_restore(win, "state", &(MPI_Count){0}));
    return win;
}

int main(int argc, char **argv)
{
    struct rlimit limit;
    CHECK(!getrlimit(RLIMIT_NOFILE, &limit));
    rlim_t soft = strtoul(argv[1], NULL, 10);
    CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){soft, limit.rlim_max}));
    int room = fill();
    empty();
    CHECK_OK(MPI_Init(&argc, &argv));
    meet_everyone(0);
    MPI_Win first = make_saved_window();
    /* No connection is on its way now, for which the limit would be lifted. */
    CHECK_OK(MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0}));
    CHECK_EQUAL(fill(), room);
    CHECK(!getrlimit(RLIMIT_NOFILE, &limit) && limit.rlim_cur == soft);
    CHECK_OK(MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0}));

    meet_everyone(size_of(MPI_COMM_WORLD) - 1);
    MPI_Win second = make_saved_window();
    CHECK_OK(MPI_Win_free(&first));
    CHECK_OK(MPI_Win_free(&second));
    empty();
    return finish();
}
