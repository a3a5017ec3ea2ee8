/* driven BYTES ORDERS: restores a checkpoint of BYTES for each rank, and then obeys the words that appear in the file
 * ORDERS, which rank 0 takes away. Every rank answers each with a line. */
#include <stdint.h>
#include <string.h>

#include "tests/support/faults.h"

enum { PAGE_WORDS = 512, SPARSE = 100 };

/* The data follows from these: a page holds the step at which it last changed. */
static struct {
    uint64_t step, last_whole_step;
} progress;
static uint64_t *data;
static size_t words;
static int rank;
static MPI_Count version;

static uint64_t word_at(size_t index)
{
    uint64_t step = index / PAGE_WORDS % SPARSE ? progress.last_whole_step : progress.step;
    return (step * 1000 + (uint64_t)rank + 1) * 0x9e3779b97f4a7c15u + index;
}

static void save(int is_whole)
{
    MPI_Request request;
    progress.step++;
    progress.last_whole_step = is_whole ? progress.step : progress.last_whole_step;
    for (size_t i = 0; i < words; i++)
        data[i] = word_at(i);
    CHECK_OK(MPIX_Comm_icheckpoint(MPI_COMM_WORLD, "state", 2, (void *[]){data, &progress},
                                   (MPI_Aint[]){(MPI_Aint)(words * sizeof *data), sizeof progress}, &version,
                                   &request));
    memset(data, 0, words * sizeof *data);
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void restore(void)
{
    memset(data, 1, words * sizeof *data);
    CHECK_OK(MPIX_Comm_restore(MPI_COMM_WORLD, "state", &(int){2}, (void *[]){data, &progress},
                               (MPI_Aint[]){(MPI_Aint)(words * sizeof *data), sizeof progress}, &version));
    for (size_t i = 0; version && i < words; i++)
        CHECK(data[i] == word_at(i));
}

/* As a wild pointer would. */
static void scribble(void)
{
    char line[512], *start;
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "holdfast-checkpoint") && sscanf(line, "%p-", (void **)&start) == 1)
            start[count++] ^= 1;
    fclose(maps);
    CHECK(count);
}

static void await_order(const char *path, char order[16])
{
    FILE *file;
    if (!rank) {
        while (!(file = fopen(path, "r")))
            usleep(2000);
        CHECK(fscanf(file, "%15s", order) == 1 && !fclose(file) && !unlink(path));
    }
    CHECK_OK(MPI_Bcast(order, 16, MPI_CHAR, 0, MPI_COMM_WORLD));
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    rank = rank_in(MPI_COMM_WORLD);
    words = strtoul(argv[1], NULL, 10) / sizeof *data;
    CHECK((data = malloc(words * sizeof *data + 1)));
    restore();
    printf("ready %d daemon %d version %lld step %llu\n", rank, getppid(), (long long)version,
           (unsigned long long)progress.step);
    for (char order[16] = ""; await_order(argv[2], order), strcmp(order, "end");) {
        while (!strcmp(order, "loop"))
            save(progress.step % 4 == 0);
        if (!strcmp(order, "whole") || !strcmp(order, "sparse"))
            save(*order == 'w');
        else if (!strcmp(order, "restore"))
            restore();
        else if (!strcmp(order, "delete"))
            CHECK_OK(MPIX_Checkpoint_delete("state"));
        else
            scribble();
        printf("did %s, version %lld\n", order, (long long)version);
    }
    free(data);
    return finish();
}
