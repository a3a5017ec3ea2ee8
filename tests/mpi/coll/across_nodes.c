/* The pipelined broadcast and reduce, and the all-to-all through each node's leader, with every root. */
// RUN: -n 7 --virtual-nodes 3
// RUN: -n 3 --virtual-nodes 3
// RUN: -n 5 --virtual-nodes 2 --map-by node
#include "tests/support/check.h"

enum { COUNT = 100003, MOST_RANKS = 8, BLOCK = 5 };

static int rank, size, data[2 * COUNT], sums[COUNT];
static MPI_Datatype spaced;

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    for (long i = 0, step = *type == MPI_INT ? 1 : 2; i < *count; i++)
        ((int *)inout)[i * step] += ((int *)in)[i * step];
}

static void broadcast(int root)
{
    long step = rank % 2 + 1;
    for (int i = 0; i < COUNT; i++)
        data[i * step] = rank == root ? i + root : -1;
    CHECK_OK(MPI_Bcast(data, COUNT, step == 1 ? MPI_INT : spaced, root, MPI_COMM_WORLD));
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(data[i * step], i + root);
}

static void reduce(int root, MPI_Datatype type, MPI_Op op, int in_place)
{
    long step = type == MPI_INT ? 1 : 2;
    int *result = in_place ? data : sums;
    MPI_Request request;
    CHECK_OK(MPI_Reduce_init(in_place && rank == root ? MPI_IN_PLACE : data, rank == root ? result : NULL, COUNT, type,
                             op, root, MPI_COMM_WORLD, MPI_INFO_NULL, &request));
    for (int run = 0; run < 2; run++) {
        for (int i = 0; i < COUNT; i++)
            data[i * step] = i + run + (1 << rank);
        CHECK_OK(MPI_Start(&request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        for (int i = 0; i < COUNT; i++)
            CHECK_EQUAL((rank == root ? result : data)[i * step],
                        rank == root ? (i + run) * size + (1 << size) - 1 : i + run + (1 << rank));
    }
    CHECK_OK(MPI_Request_free(&request));
}

static void all_to_all(int in_place)
{
    int sent[MOST_RANKS * BLOCK], received[2 * MOST_RANKS * BLOCK];
    for (long i = 0; i < (long)size * BLOCK; i++)
        received[2 * i] = sent[i] = 1000 * rank + (int)i;
    CHECK_OK(MPI_Alltoall(in_place ? MPI_IN_PLACE : sent, BLOCK, MPI_INT, received, BLOCK, spaced, MPI_COMM_WORLD));
    for (long i = 0; i < (long)size * BLOCK; i++)
        CHECK_EQUAL(received[2 * i], 1000 * (i / BLOCK) + (long)rank * BLOCK + i % BLOCK);
}

int main(int argc, char **argv)
{
    MPI_Op own_sum;
    CHECK_OK(MPI_Init(&argc, &argv));
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    CHECK_OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced));
    CHECK_OK(MPI_Type_commit(&spaced));
    CHECK_OK(MPI_Op_create(add, 1, &own_sum));
    for (int root = 0; root < size; root++) {
        broadcast(root);
        reduce(root, MPI_INT, MPI_SUM, root % 2);
        reduce(root, root % 2 ? MPI_INT : spaced, own_sum, !(root % 2));
        all_to_all(root % 2);
    }
    CHECK_OK(MPI_Op_free(&own_sum));
    CHECK_OK(MPI_Type_free(&spaced));
    return finish();
}
