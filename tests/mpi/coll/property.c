/* Every collective gives what a naive one would, at sizes 1 to 9 and 17, whatever the form, types, operation and node
 * layout. An argument replaces the seed. */
// RUN: -n 17
// RUN: -n 17 --virtual-nodes 3 -- 2
// RUN: -n 9 --virtual-nodes 9 -- 3
#include "tests/mpi/coll/trial.h"

static uint64_t state = 1;

/* Every rank of the communicator under test draws the same numbers. */
static int draw(int bound)
{
    return (int)(mix(++state, 0x5eed) % (uint64_t)bound);
}

enum length { TINY, SHORT, LONG, LENGTH_COUNT };

/* Lengths in elements of 8 bytes, on both sides of the algorithms' thresholds. */
static int draw_count(enum collective collective, enum length length, int ranks)
{
    if (length == TINY)
        return draw(6) ? 1 + draw(32) : 0;
    if (length == SHORT)
        return 100 + draw(900);
    if (!(BIT(collective) & (BIT(BCAST) | BIT(REDUCE) | BIT(ALLREDUCE) | BIT(SCAN) | BIT(EXSCAN))))
        return (20000 + draw(20000)) / ranks / (ranks > 9 ? 2 : 1);
    /* Few ranks can afford more than one segment. */
    return (ranks <= 4 ? 33000 * ranks : ranks <= 9 ? 20000 : 36000) + draw(4000);
}

static void try_once(struct trial trial, int root_count)
{
    trial.form = draw(FORM_COUNT);
    trial.root = draw(root_count);
    trial.in_place = draw(2);
    trial.large = draw(2);
    trial.seed = mix(state, 1);
    trial_prepare(&trial);
    for (int run = 0; run <= (trial.form == PERSISTENT); run++) {
        int error = trial_start(&trial);
        trial_free_handles(&trial);
        CHECK_OK(trial_finish(&trial, error));
    }
    trial_free(&trial);
}

static void try_all(struct trial trial, unsigned collectives, int ranks, int root_count)
{
    for (trial.collective = 0; trial.collective < COLLECTIVE_COUNT; trial.collective++) {
        for (enum length length = 0; is(&trial, collectives) && length < LENGTH_COUNT; length++) {
            for (int ordered = 0; ordered <= is(&trial, REDUCING); ordered++) {
                trial.count = draw_count(trial.collective, length, ranks);
                trial.operation = ordered ? USER_ORDERED : draw(3) ? SUM : USER_COMMUTATIVE;
                try_once(trial, root_count);
            }
        }
    }
}

static void try_communicator(MPI_Comm comm, bool only_by_layout)
{
    enum { BY_LAYOUT = BIT(BARRIER) | BIT(BCAST) | BIT(REDUCE) | BIT(ALLREDUCE) | BIT(ALLGATHER) | BIT(ALLGATHERV) };
    int size = size_of(comm);
    struct trial trial = {.comm = make_grid(comm, draw(2) ? 7 : (uint64_t)draw(8))};
    try_all(trial, only_by_layout ? BY_LAYOUT : ~0U, size, size);
    CHECK_OK(MPI_Comm_free(&trial.comm));
    if (size == 1 || only_by_layout)
        return;
    /* The largest has a side that is big enough for a tree. */
    int low_size = size > 9 ? 2 + draw(5) : 1 + draw(size - 1);
    trial.comm = make_intercomm(comm, low_size, &trial.side);
    try_all(trial, ~(unsigned)WITHIN_ONLY, size, low_size);
    CHECK_OK(MPI_Comm_free(&trial.comm));
}

/* `size` ranks spread over the world, and so over its nodes; in the world's order or in a random one. */
static void try_size(int size, bool shuffled, uint64_t seed)
{
    int rank = rank_in(MPI_COMM_WORLD), world_size = size_of(MPI_COMM_WORLD), color = MPI_UNDEFINED;
    for (int i = 0; i < size; i++)
        color = (2 * i + 1) * world_size / (2 * size) == rank ? 0 : color;
    state = mix(seed, 2U * size + shuffled);
    MPI_Comm comm;
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, color, shuffled ? (int)(mix(state, (uint64_t)rank) % 1000) : rank, &comm));
    if (comm == MPI_COMM_NULL)
        return;
    try_communicator(comm, shuffled);
    CHECK_OK(MPI_Comm_free(&comm));
}

int main(int argc, char **argv)
{
    MPI_Init(NULL, NULL);
    uint64_t seed = argc > 1 ? strtoull(argv[1], NULL, 10) : 1;
    MPI_Comm node;
    CHECK_OK(MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node));
    bool tiered = size_of(node) > 1 && size_of(node) < size_of(MPI_COMM_WORLD);
    CHECK_OK(MPI_Comm_free(&node));
    for (int size = 1; size <= size_of(MPI_COMM_WORLD); size += size < 9 ? 1 : 8)
        for (int shuffled = 0; shuffled <= tiered; shuffled++)
            try_size(size, shuffled, seed);
    return finish();
}
