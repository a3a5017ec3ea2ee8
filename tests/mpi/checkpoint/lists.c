/* Checkpoints of a list of buffers, which move and change size, and deleting them. */
// RUN: -n 1
// RUN: -n 3 --virtual-nodes 3
// RUN: -n 4 --virtual-nodes 4 --checkpoint-parity 2+1
#include <stdint.h>
#include <string.h>

#include "tests/support/check.h"

enum { MOST_BUFFERS = 6, ROUNDS = 40, NAMES = 1500 };

static unsigned seed;

static MPI_Aint draw_size(void)
{
    static const MPI_Aint scales[] = {1, 100, 4096, 33000, 700000};
    MPI_Aint scale = scales[rand_r(&seed) % 5];
    return rand_r(&seed) % 4 ? rand_r(&seed) % scale : scale;
}

/* Most rounds change a few bytes of what was there, so that versions share pages. */
static void change(void *buffers[], MPI_Aint sizes[], int count)
{
    for (int i = 0; i < count; i++) {
        MPI_Aint kept = sizes[i];
        if (!buffers[i] || rand_r(&seed) % 8 == 0)
            CHECK((buffers[i] = realloc(buffers[i], (size_t)(sizes[i] = draw_size()) + 1)));
        for (MPI_Aint at = kept; at < sizes[i]; at++)
            ((char *)buffers[i])[at] = (char)rand_r(&seed);
        for (int left = rand_r(&seed) % 3; sizes[i] && left; left--)
            ((char *)buffers[i])[rand_r(&seed) % sizes[i]]++;
    }
}

static void check_restored(void *const buffers[], const MPI_Aint sizes[], int count, MPI_Count saved)
{
    void *copies[MOST_BUFFERS];
    MPI_Aint told[MOST_BUFFERS];
    MPI_Count version;
    int found = MOST_BUFFERS;
    CHECK_OK(MPIX_Comm_restore(MPI_COMM_WORLD, "list", &found, NULL, told, &version));
    CHECK(version == saved && found == count && !memcmp(told, sizes, count * sizeof *sizes));
    for (int i = 0; i < count; i++)
        CHECK((copies[i] = malloc((size_t)(told[i] += 1 + i))));
    CHECK_OK(MPIX_Comm_restore(MPI_COMM_WORLD, "list", &found, copies, told, &version));
    for (int i = 0; i < count; i++) {
        CHECK(told[i] == sizes[i] && !memcmp(copies[i], buffers[i], (size_t)sizes[i]));
        free(copies[i]);
    }
}

static void change_shape(void)
{
    void *buffers[MOST_BUFFERS] = {0};
    MPI_Aint sizes[MOST_BUFFERS] = {0};
    MPI_Count version;
    for (int round = 1, count = 0; round <= ROUNDS; round++) {
        count = round % 5 == 2 ? rand_r(&seed) % (MOST_BUFFERS + 1) : count;
        change(buffers, sizes, count);
        CHECK_OK(MPIX_Comm_checkpoint(MPI_COMM_WORLD, "list", count, buffers, sizes, &version));
        CHECK_EQUAL(version, round);
        check_restored(buffers, sizes, count, version);
    }
    for (int i = 0; i < MOST_BUFFERS; i++)
        free(buffers[i]);
}

/* One rank's mistake fails the call at every rank, and changes nothing. */
static void make_mistakes(int is_mistaken)
{
    char text[] = "kept", room[] = "....";
    MPI_Count version;
    MPI_Aint size = sizeof text;
    int count = 1;
    CHECK_OK(MPIX_Comm_restore(MPI_COMM_WORLD, "text", &count, (void *[]){room}, &size, &version));
    CHECK(!version && count == 1 && size == sizeof text);
    CHECK_OK(MPIX_Comm_checkpoint(MPI_COMM_WORLD, "text", 1, (void *[]){text}, &size, &version));
    CHECK_EQUAL(MPIX_Comm_checkpoint(MPI_COMM_WORLD, "text", 1, (void *[]){is_mistaken ? NULL : room}, &size, &version),
                MPI_ERR_BUFFER);
    CHECK_EQUAL(MPIX_Comm_checkpoint(MPI_COMM_WORLD, "text", 1, (void *[]){room}, &(MPI_Aint){-is_mistaken}, &version),
                MPI_ERR_SIZE);
    CHECK_EQUAL(
        MPIX_Comm_restore(MPI_COMM_WORLD, "text", &count, (void *[]){room}, &(MPI_Aint){size - is_mistaken}, &version),
        MPI_ERR_SIZE);
    CHECK_EQUAL(MPIX_Comm_restore(MPI_COMM_WORLD, "text", &(int){-is_mistaken}, NULL, NULL, &version), MPI_ERR_COUNT);
    CHECK(!strcmp(room, "...."));
    CHECK_OK(MPIX_Comm_restore(MPI_COMM_WORLD, "text", &count, (void *[]){room}, &size, &version));
    CHECK(version == 1 && !strcmp(room, "kept"));
    CHECK_EQUAL(MPIX_Checkpoint_delete(""), MPI_ERR_ARG);
}

/* There are more names than a process may have descriptors. */
static void use_many_names(int rank)
{
    static char bytes[40000];
    char name[16];
    MPI_Count version;
    for (int i = 0; i < NAMES; i++) {
        snprintf(name, sizeof name, "%d", i);
        CHECK_OK(MPIX_Comm_checkpoint(MPI_COMM_WORLD, name, 1, (void *[]){bytes}, &(MPI_Aint){sizeof bytes}, &version));
        CHECK_EQUAL(version, 1);
    }
    if (!rank)
        CHECK_OK(MPIX_Checkpoint_delete("7"));
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CHECK_OK(MPIX_Checkpoint_query("7", 0, &version, &(int){0}, &(MPI_Aint){0}));
    CHECK_EQUAL(version, 0);
    CHECK_OK(MPIX_Checkpoint_delete("7"));
    CHECK_OK(MPIX_Checkpoint_query("8", 0, &version, &(int){0}, &(MPI_Aint){0}));
    CHECK_EQUAL(version, 1);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    return_errors();
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    seed = (unsigned)rank + 1;
    change_shape();
    make_mistakes(rank == size - 1);
    if (size == 1)
        use_many_names(rank);
    return finish();
}
