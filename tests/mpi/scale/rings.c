/* The shared memory for messages stays small when every rank talks to every other, and then to a few at length. A
 * poll touches little of it. */
// RUN: -n 256
// RUN: HOLDFAST_RING_MEMORY=0 -n 40
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/check.h"

enum { LIMIT_PER_RANK = 1 << 20, LONGEST_BLOCK = 1200, NEIGHBOURS = 18, BURST = 34, MOST_PAGES_POLLED = 32 };

static long long ring_file_bytes(void)
{
    for (int fd = 0; fd < 1 << 20; fd++) {
        char path[32], target[64] = "";
        struct stat file;
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        if (readlink(path, target, sizeof target - 1) > 0 && strstr(target, "holdfast-rings") && !fstat(fd, &file))
            return file.st_blocks * 512;
    }
    return -1;
}

/* Takes the file's pages out of this process's page table, so each one that a poll looks at is a fault. */
static long pages_polled(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    struct rusage before, after;
    char *start, *end;
    int found;
    CHECK(maps);
    CHECK_OK(MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE));
    for (char line[512]; fgets(line, sizeof line, maps);)
        if (strstr(line, "holdfast-rings") && sscanf(line, "%p-%p", (void **)&start, (void **)&end) == 2)
            CHECK(!madvise(start, (size_t)(end - start), MADV_DONTNEED));
    fclose(maps);
    getrusage(RUSAGE_THREAD, &before);
    CHECK_OK(MPI_Iprobe(MPI_ANY_SOURCE, 1, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE));
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_minflt - before.ru_minflt;
}

static void all_to_all(int rank, int size, int count)
{
    int *sent = calloc((size_t)size * count, sizeof(int)), *received = calloc((size_t)size * count, sizeof(int));
    long wrong = 0;
    for (int i = 0; i < size * count; i++)
        sent[i] = rank * size * count + i;
    CHECK_OK(MPI_Alltoall(sent, count, MPI_INT, received, count, MPI_INT, MPI_COMM_WORLD));
    for (int i = 0; i < size * count; i++)
        wrong += received[i] != (i / count * size + rank) * count + i % count;
    CHECK_EQUAL(wrong, 0);
    free(sent);
    free(received);
}

/* Enough for the pair to move to a ring midway, if the sender may have another. The order must hold. */
static void burst(int to, int from)
{
    int sent[BURST], received;
    MPI_Request requests[BURST];
    for (int i = 0; i < BURST; i++) {
        sent[i] = i;
        CHECK_OK(MPI_Isend(&sent[i], 1, MPI_INT, to, 0, MPI_COMM_WORLD, &requests[i]));
    }
    for (int i = 0; i < BURST; i++) {
        CHECK_OK(MPI_Recv(&received, 1, MPI_INT, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK_EQUAL(received, i);
    }
    CHECK_OK(MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE));
}

int main(void)
{
    MPI_Init(NULL, NULL);
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    all_to_all(rank, size, LONGEST_BLOCK);
    for (int distance = 1; distance <= NEIGHBOURS; distance++)
        burst((rank + distance) % size, (rank + size - distance) % size);
    all_to_all(rank, size, 2);
    /* The others send nothing while rank 0 measures. */
    CHECK_OK(MPI_Reduce(&rank, &(int){0}, 1, MPI_INT, MPI_MAX, 0, MPI_COMM_WORLD));
    if (!rank) {
        long pages = pages_polled();
        long long bytes = ring_file_bytes();
        printf("%lld MiB of rings, of which a poll touches %ld pages\n", bytes >> 20, pages);
        CHECK(pages > 0 && pages <= MOST_PAGES_POLLED);
        CHECK(bytes > 0 && bytes < (long long)size * LIMIT_PER_RANK);
    }
    CHECK_OK(MPI_Bcast(&(int){0}, 1, MPI_INT, 0, MPI_COMM_WORLD));
    return finish();
}
