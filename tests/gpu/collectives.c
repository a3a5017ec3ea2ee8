/* Each collective leaves in GPU memory what it leaves in host memory, also when ranks use different kinds. */
// RUN: -n 1
// RUN: -n 3
// RUN: -n 4 --virtual-nodes 2
#include "tests/gpu/buffers.h"

enum { MOST_RANKS = 4, COLLECTIVES = 15 };

static int rank, size;
static MPI_Op subtraction;

static void subtract(void *in, void *inout, int *count, MPI_Datatype *type)
{
    int bytes;
    CHECK_OK(MPI_Type_size(*type, &bytes));
    int ints = *count * bytes / (int)sizeof(int), *left = malloc((size_t)ints * 8 + 1), *right = left + ints;
    CHECK_OK(MPI_Pack(in, *count, *type, left, ints * 4, &(int){0}, MPI_COMM_SELF));
    CHECK_OK(MPI_Pack(inout, *count, *type, right, ints * 4, &(int){0}, MPI_COMM_SELF));
    for (int i = 0; i < ints; i++)
        right[i] = left[i] - right[i];
    CHECK_OK(MPI_Unpack(right, ints * 4, &(int){0}, inout, *count, *type, MPI_COMM_SELF));
    free(left);
}

static void call(int which, const void *out, void *in, int count, MPI_Datatype type, MPI_Op op, bool in_place)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request request = MPI_REQUEST_NULL;
    int root = size - 1, counts[MOST_RANKS], places[MOST_RANKS];
    for (int i = 0; i < size; i++) {
        counts[i] = count;
        places[i] = (size - 1 - i) * count;
    }
    const void *all = in_place ? MPI_IN_PLACE : out, *at_root = rank == root ? all : out;
    int error = which == 0    ? MPI_Bcast(in, count, type, root, world)
                : which == 1  ? MPI_Gather(at_root, count, type, in, count, type, root, world)
                : which == 2  ? MPI_Scatterv(out, counts, places, type, in, count, type, root, world)
                : which == 3  ? MPI_Allgather(all, count, type, in, count, type, world)
                : which == 4  ? MPI_Iallgatherv(all, count, type, in, counts, places, type, world, &request)
                : which == 5  ? MPI_Alltoall(all, count, type, in, count, type, world)
                : which == 6  ? MPI_Alltoallv(all, counts, places, type, in, counts, places, type, world)
                : which == 7  ? MPI_Reduce(at_root, in, count, type, op, root, world)
                : which == 8  ? MPI_Allreduce(all, in, count, type, op, world)
                : which == 9  ? MPI_Allreduce_init(all, in, count, type, op, world, MPI_INFO_NULL, &request)
                : which == 10 ? MPI_Reduce_scatter(all, in, counts, type, op, world)
                : which == 11 ? MPI_Ireduce_scatter_block(all, in, count, type, op, world, &request)
                : which == 12 ? MPI_Scan(all, in, count, type, op, world)
                : which == 13 ? MPI_Exscan(all, in, count, type, op, world)
                              : MPI_Reduce_local(out, in, count, type, op);
    CHECK_OK(error);
    for (int start = 0; which == 9 && start < 2; start++) {
        CHECK_OK(MPI_Start(&request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    CHECK_OK(which == 9 ? MPI_Request_free(&request) : MPI_Wait(&request, MPI_STATUS_IGNORE));
}

static void try(int which, int count, int variant)
{
    MPI_Datatype type = MPI_INT;
    bool in_place = variant & 1, has_gaps = variant & 2;
    if (has_gaps) {
        CHECK_OK(MPI_Type_vector(2, 1, 2, MPI_INT, &type));
        CHECK_OK(MPI_Type_commit(&type));
    }
    MPI_Op op = count % 2 ? MPI_SUM : subtraction;
    size_t span = (size_t)count * (size_t)size * (has_gaps ? 3 : 1) * sizeof(int);
    enum memory from = (which + rank + variant) % 3 ? DEVICE : HOST, to = (which + rank + count) % 4 ? DEVICE : HOST;
    char *out = make(from, span, (unsigned)rank), *in = make(to, span, 7 + (unsigned)rank);
    char *on_host = pattern(span, (unsigned)rank), *expected = pattern(span, 7 + (unsigned)rank);
    call(which, on_host, expected, count, type, op, in_place);
    call(which, out, in, count, type, op, in_place);
    /* An in-place reduce-scatter leaves the rest of its buffer undefined. */
    if (!holds(in, expected, in_place && (which == 10 || which == 11) ? span / (size_t)size : span))
        FAIL("collective %d of %d elements is wrong in variant %d", which, count, variant);
    discard(from, out);
    discard(to, in);
    free(on_host);
    free(expected);
    if (has_gaps)
        CHECK_OK(MPI_Type_free(&type));
}

/* The steps of a repeated collective are kept, but not for GPU buffers, whose input must be read anew. */
static void test_repeating(void)
{
    int *value = (int *)make(DEVICE, sizeof *value, 0);
    for (int round = 0; round < 3; round++) {
        CUDA(cuMemcpy, value, &round, sizeof round);
        CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
        CHECK(holds(value, &(int){round * size}, sizeof *value));
    }
    discard(DEVICE, value);
}

static void test_intercommunicator(void)
{
    MPI_Comm half, inter;
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, !rank, 0, &half));
    CHECK_OK(MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !rank, 0, &inter));
    int *value = (int *)make(DEVICE, 2 * sizeof *value, 0);
    CUDA(cuMemcpy, value, &(int){5}, sizeof *value);
    CHECK_OK(MPI_Allreduce(value, value + 1, 1, MPI_INT, MPI_SUM, inter));
    CHECK(holds(value + 1, &(int){rank ? 5 : 5 * (size - 1)}, sizeof *value));
    CHECK_OK(MPI_Reduce(value + 1, value, 1, MPI_INT, MPI_SUM, rank ? 0 : MPI_ROOT, inter));
    CHECK(holds(value, &(int){rank ? 5 : 5 * (size - 1)}, sizeof *value));
    discard(DEVICE, value);
    CHECK_OK(MPI_Comm_free(&inter));
    CHECK_OK(MPI_Comm_free(&half));
}

int main(int argc, char **argv)
{
    static const int counts[] = {0, 1, 6, 3001, 70000};
    start_cuda();
    CHECK_OK(MPI_Init(&argc, &argv));
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    CHECK_OK(MPI_Op_create(subtract, false, &subtraction));
    for (int which = 0; which < COLLECTIVES; which++)
        for (int i = 0; i < COUNT_OF(counts); i++)
            for (int variant = 0; variant < 4; variant++)
                try(which, counts[i], variant);
    for (int variant = 0; variant < 4; variant++)
        try(8, 700001, variant);
    test_repeating();
    if (size > 1)
        test_intercommunicator();
    CHECK_OK(MPI_Op_free(&subtraction));
    return finish();
}
