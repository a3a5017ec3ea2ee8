/* Collectives that overlap, reproducible bits, and neighbourhoods that are not grids. */
// RUN: -n 2
// RUN: -n 5
// RUN: -n 6 --virtual-nodes 3
// RUN: -n 5 --virtual-nodes 5
#include "tests/mpi/coll/trial.h"

static void prepare_all(struct trial trials[COLLECTIVE_COUNT], MPI_Comm grid, enum form form)
{
    for (enum collective collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        trials[collective] = (struct trial){.comm = grid,
                                            .collective = collective,
                                            .form = form,
                                            .count = collective % 3 ? 5 : 9000,
                                            .root = (int)collective % size_of(grid),
                                            .seed = collective};
        trial_prepare(&trials[collective]);
    }
}

static void shuffle(int order[COLLECTIVE_COUNT], uint64_t seed)
{
    for (int i = 0; i < COLLECTIVE_COUNT; i++) {
        int other = (int)(mix(seed, (uint64_t)i) % (uint64_t)(i + 1));
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

/* Persistent ones start in an order of each rank's own. Both forms are waited for in another, around a blocking one. */
static void test_all_at_once(MPI_Comm grid, enum form form)
{
    static struct trial trials[COLLECTIVE_COUNT];
    MPI_Request never_started;
    int order[COLLECTIVE_COUNT];
    prepare_all(trials, grid, form);
    CHECK_OK(MPI_Barrier_init(grid, MPI_INFO_NULL, &never_started));
    for (int i = 0; form == PERSISTENT && i < COLLECTIVE_COUNT; i++)
        CHECK_OK(trial_call(&trials[i]));
    for (uint64_t round = 0; round < 3; round++) {
        shuffle(order, mix(round, form == PERSISTENT ? (uint64_t)rank_in(grid) : 0));
        for (int i = 0; i < COLLECTIVE_COUNT; i++)
            CHECK_OK(trial_start(&trials[order[i]]));
        CHECK_OK(MPI_Barrier(grid));
        shuffle(order, mix(round + 100, (uint64_t)rank_in(grid)));
        for (int i = 0; i < COLLECTIVE_COUNT; i++)
            CHECK_OK(trial_finish(&trials[order[i]], MPI_SUCCESS));
    }
    for (int i = 0; i < COLLECTIVE_COUNT; i++)
        trial_free(&trials[i]);
    CHECK_OK(MPI_Request_free(&never_started));
}

static void test_overlapping(const char *uniformity)
{
    MPI_Comm grid = make_grid(MPI_COMM_WORLD, 7);
    MPI_Info hints;
    CHECK_OK(MPI_Info_create(&hints));
    CHECK_OK(MPI_Info_set(hints, "mpi_error_uniform", uniformity));
    CHECK_OK(MPI_Comm_set_info(grid, hints));
    CHECK_OK(MPI_Info_free(&hints));
    test_all_at_once(grid, NONBLOCKING);
    test_all_at_once(grid, PERSISTENT);
    CHECK_OK(MPI_Comm_free(&grid));
}

/* The terms differ so much in size that any other order of adding them would show. */
static void test_same_bits(int count)
{
    size_t bytes = (size_t)count * sizeof(double);
    double *terms = malloc(bytes), *first = malloc(bytes), *again = malloc(bytes);
    for (int i = 0; i < count; i++) {
        uint64_t bits = mix((uint64_t)i, (uint64_t)rank_in(MPI_COMM_WORLD));
        terms[i] = (double)bits / (double)(1ULL << bits % 50) * (bits & 64 ? -1 : 1);
    }
    CHECK_OK(MPI_Allreduce(terms, first, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD));
    memcpy(again, first, bytes);
    CHECK_OK(MPI_Bcast(again, count, MPI_DOUBLE, 0, MPI_COMM_WORLD));
    CHECK(!memcmp((char *)first, (char *)again, bytes));
    MPI_Request request;
    CHECK_OK(MPI_Iallreduce(MPI_IN_PLACE, terms, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK(!memcmp((char *)first, (char *)terms, bytes));
    free(terms);
    free(first);
    free(again);
}

/* No rank may leave before the last has come, which that one tells by a message sent earlier. */
static void test_barrier_holds(MPI_Comm comm)
{
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), done;
    for (int last = 0; last < size; last++) {
        MPI_Request request;
        for (int i = 1; rank == last && i < size; i++)
            CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, last, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Ibarrier(comm, &request));
        for (int poll = 0; rank != last && poll < 10; poll++) {
            CHECK_OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
            CHECK(!done);
        }
        if (rank != last)
            CHECK_OK(MPI_Send(NULL, 0, MPI_INT, last, last, MPI_COMM_WORLD));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
}

/* Two edges to the next rank with one to itself between them; repeated edges match in order. */
static void test_graph_with_repeats(void)
{
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, weights[3] = {1, 1, 1};
    int sent[3] = {10 * rank, 10 * rank + 1, 10 * rank + 2}, received[3];
    MPI_Comm graph;
    CHECK_OK(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 3, (int[]){rank, previous, previous}, weights, 3,
                                            (int[]){next, rank, next}, weights, MPI_INFO_NULL, false, &graph));
    CHECK_OK(MPI_Neighbor_alltoall(sent, 1, MPI_INT, received, 1, MPI_INT, graph));
    CHECK_EQUAL(received[0], 10 * rank + 1);
    CHECK_EQUAL(received[1], 10 * previous);
    CHECK_EQUAL(received[2], 10 * previous + 2);
    CHECK_OK(MPI_Comm_free(&graph));
}

/* A call that is repeated keeps its steps, which must not serve one that differs in a single argument. */
static void test_near_repeats(void)
{
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (unsigned step = 0; step < 256; step++) {
        /* A Gray code, each value twice. */
        unsigned bits = step / 2 ^ step / 4;
        int count = 1 + (int)(bits & 1), from = bits >> 1 & 1, to = bits >> 2 & 1;
        bool maximum = bits & 8, alone = bits & 16, is_unsigned = bits & 32;
        int in[2][2] = {{-rank, -rank}, {1 - rank, 1 - rank}}, out[2][2] = {{9, 9}, {9, 9}}, values[2] = {rank, rank};
        MPI_Comm comm = alone ? MPI_COMM_SELF : MPI_COMM_WORLD;
        if (bits & 64) {
            int root = alone ? 0 : from;
            CHECK_OK(MPI_Bcast(values, count, MPI_INT, root, comm));
            CHECK(values[0] == (alone ? rank : root) && values[1] == (alone || count == 1 ? rank : root));
            continue;
        }
        CHECK_OK(MPI_Allreduce(in[from], out[to], count, is_unsigned ? MPI_UNSIGNED : MPI_INT,
                               maximum ? MPI_MAX : MPI_SUM, comm));
        int largest = is_unsigned && from < size - 1 ? -1 : from;
        int expected = alone ? from - rank : maximum ? largest : size * from - size * (size - 1) / 2;
        CHECK(out[to][0] == expected && out[to][1] == (count == 2 ? expected : 9) && out[!to][0] == 9);
    }
}

static void test_bottom(void)
{
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    static int low;
    int high = low = rank + 1;
    MPI_Aint addresses[2];
    MPI_Datatype both;
    CHECK_OK(MPI_Get_address(&low, &addresses[0]));
    addresses[1] = addresses[0] + (MPI_Aint)((uintptr_t)&high - (uintptr_t)&low);
    CHECK_OK(MPI_Type_create_hindexed_block(2, 1, addresses, MPI_INT, &both));
    CHECK_OK(MPI_Type_commit(&both));
    CHECK_OK(MPI_Bcast(MPI_BOTTOM, 1, both, size - 1, MPI_COMM_WORLD));
    CHECK(low == size && high == size);
    CHECK_OK(MPI_Type_free(&both));

    CHECK_OK(MPI_Type_create_hindexed_block(1, 1, addresses, MPI_INT, &both));
    CHECK_OK(MPI_Type_commit(&both));
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, MPI_BOTTOM, 1, both, MPI_SUM, MPI_COMM_WORLD));
    CHECK_EQUAL(low, size * size);
    CHECK_OK(MPI_Type_free(&both));
}

int main(void)
{
    MPI_Init(NULL, NULL);
    test_overlapping("local");
    test_overlapping("coll");
    test_same_bits(100);
    test_same_bits(50000);
    test_barrier_holds(MPI_COMM_WORLD);
    test_graph_with_repeats();
    test_near_repeats();
    test_bottom();
    return finish();
}
