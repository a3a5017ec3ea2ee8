/* Collectives of more than 2 GiB, by counts that each fit an int and by large counts. It needs 7 GiB of memory, so
 * only `make check-huge-collectives` runs it, on three ranks. */
#include <stdint.h>

#include "tests/support/check.h"

enum { RANKS = 3, PERIOD = 251 };

static const MPI_Count block = 750 * 1000 * 1000 + 1, total = RANKS * block;

/* Every 4099th byte of a block, and its last: a whole pass would take longer than the collectives. */
static MPI_Count next_sample(MPI_Count i)
{
    return i + 4099 < block || i == block - 1 ? i + 4099 : block - 1;
}

static void fill(uint8_t *bytes, int salt)
{
    for (MPI_Count first = 0; first < total; first += block)
        for (MPI_Count i = 0; i < block; i = next_sample(i))
            bytes[first + i] = (uint8_t)((first + i) % PERIOD + salt);
}

static void check_block(const uint8_t *bytes, int index, int factor, int salt)
{
    for (MPI_Count i = 0; i < block; i = next_sample(i))
        CHECK_EQUAL(bytes[i], (uint8_t)((index * block + i) % PERIOD * factor + salt));
}

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK_OK(MPI_Reduce_local(in, inout, *count, *type, MPI_SUM));
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Comm world = MPI_COMM_WORLD;
    int rank = rank_in(world);
    CHECK_EQUAL(size_of(world), RANKS);
    uint8_t *bytes = calloc((size_t)total, 1);
    CHECK(bytes);

    fill(bytes, rank);
    CHECK_OK(MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, bytes, (int)block, MPI_UINT8_T, world));
    for (int i = 0; i < RANKS; i++)
        check_block(bytes + i * block, i, 1, i);

    fill(bytes, rank);
    CHECK_OK(MPI_Gather(rank ? bytes + rank * block : MPI_IN_PLACE, (int)block, MPI_UINT8_T, bytes, (int)block,
                        MPI_UINT8_T, 0, world));
    CHECK_OK(MPI_Bcast_c(bytes, total, MPI_UINT8_T, 0, world));
    for (int i = 0; i < RANKS; i++)
        check_block(bytes + i * block, i, 1, i);

    fill(bytes, rank);
    CHECK_OK(MPI_Allreduce_c(MPI_IN_PLACE, bytes, total, MPI_UINT8_T, MPI_SUM, world));
    for (int i = 0; i < RANKS; i++)
        check_block(bytes + i * block, i, RANKS, 3);

    /* A function that takes an int is called in pieces. */
    if (rank == 0) {
        MPI_Op op;
        uint8_t *zeroes = calloc((size_t)total, 1);
        CHECK(zeroes);
        zeroes[total - 1] = 1;
        bytes[total - 1]--;
        CHECK_OK(MPI_Op_create(add, 1, &op));
        CHECK_OK(MPI_Reduce_local_c(zeroes, bytes, total, MPI_UINT8_T, op));
        check_block(bytes + 2 * block, 2, RANKS, 3);
        CHECK_OK(MPI_Op_free(&op));
        free(zeroes);
    }
    free(bytes);
    return finish();
}
