/* Lets ranks wait for each other without calling MPI, as ranks that compute do. They must share a machine. */
#pragma once

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/check.h"

/* Returns a counter that all ranks share. Call it on all of them. */
static inline atomic_long *share_counter(void)
{
    int place[] = {getpid(), memfd_create("counter", 0)};
    char path[64];
    CHECK(!ftruncate(place[1], sizeof(atomic_long)));
    CHECK_OK(MPI_Bcast(place, 2, MPI_INT, 0, MPI_COMM_WORLD));
    snprintf(path, sizeof path, "/proc/%d/fd/%d", place[0], place[1]);
    atomic_long *counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0);
    CHECK(counter != MAP_FAILED);
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    return counter;
}

static inline void await_count(const atomic_long *counter, long count)
{
    while (*counter < count)
        usleep(50);
}
