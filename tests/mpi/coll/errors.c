/* Bad arguments get the right class, and cost the communicator nothing: the next collective still matches. */
// RUN: -n 3
#include "tests/mpi/coll/trial.h"

static const MPI_Comm world = MPI_COMM_WORLD; // NOLINT(misc-misplaced-const)
static int in[6], out[6];
static const int ones[] = {1, 1, 1}, places[] = {0, 1, 2}, negative[] = {1, -1, 1};

static void test_buffers(int rank)
{
    CHECK_EQUAL(MPI_Bcast(NULL, 1, MPI_INT, 0, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Bcast(MPI_IN_PLACE, 1, MPI_INT, 0, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Allreduce(NULL, out, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Allreduce(in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Reduce(in, in, 1, MPI_INT, MPI_SUM, rank, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Reduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, (rank + 1) % 3, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Gather(in + rank, 1, MPI_INT, in, 1, MPI_INT, rank, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Gather(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, (rank + 1) % 3, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Scatterv(NULL, ones, places, MPI_INT, out, 1, MPI_INT, rank, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Allgather(in + rank, 1, MPI_INT, in, 1, MPI_INT, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Alltoallv(in, ones, places, MPI_INT, in, ones, places, MPI_INT, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Reduce_scatter(in, in, ones, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Scan(in, in, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Exscan(in, in, 1, MPI_INT, MPI_SUM, world), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Reduce_local(in, in, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Reduce_local(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
}

static void test_counts_and_types(int rank)
{
    const MPI_Datatype types[] = {MPI_INT, MPI_DATATYPE_NULL, MPI_INT};
    CHECK_EQUAL(MPI_Gather(in, 1, MPI_INT, out, -1, MPI_INT, rank, world), MPI_ERR_COUNT);
    CHECK_EQUAL(MPI_Allgatherv(in, 1, MPI_INT, out, negative, places, MPI_INT, world), MPI_ERR_COUNT);
    CHECK_EQUAL(MPI_Reduce_scatter(in, out, negative, MPI_INT, MPI_SUM, world), MPI_ERR_COUNT);
    CHECK_EQUAL(MPI_Reduce_scatter(in, out, NULL, MPI_INT, MPI_SUM, world), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Gatherv(in, 1, MPI_INT, out, ones, NULL, MPI_INT, rank, world), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Bcast(in, 1, MPI_DATATYPE_NULL, 0, world), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Scatter(in, 1, MPI_DATATYPE_NULL, out, 1, MPI_INT, rank, world), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Alltoallw(in, ones, places, types, out, ones, places, types, world), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Bcast(in, 1, MPI_INT, 3, world), MPI_ERR_ROOT);
    CHECK_EQUAL(MPI_Gather(in, 1, MPI_INT, out, 1, MPI_INT, MPI_ROOT, world), MPI_ERR_ROOT);
    CHECK_EQUAL(MPI_Neighbor_allgather(in, 1, MPI_INT, out, 1, MPI_INT, world), MPI_ERR_TOPOLOGY);
    CHECK_EQUAL(MPI_Reduce(in, out, 1, MPI_INT, MPI_OP_NULL, 0, world), MPI_ERR_OP);
    CHECK_EQUAL(MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_BAND, world), MPI_ERR_OP);
    CHECK_EQUAL(MPI_Allreduce(in, out, 1, MPI_INT, MPI_REPLACE, world), MPI_ERR_OP);
    CHECK_EQUAL(MPI_Scan(in, out, 1, MPI_INT, MPI_NO_OP, world), MPI_ERR_OP);
    CHECK_EQUAL(MPI_Op_free(&(MPI_Op){MPI_SUM}), MPI_ERR_OP);
    CHECK_EQUAL(MPI_Bcast(in, rank ? 1 : 2, MPI_INT, 0, world), rank ? MPI_ERR_TRUNCATE : MPI_SUCCESS);
}

/* What counts only at the root may be anything elsewhere. */
static void test_ignored(int rank)
{
    in[0] = rank + 5;
    if (rank) {
        CHECK_OK(MPI_Gatherv(in, 1, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, 0, world));
        CHECK_OK(MPI_Scatter(NULL, -1, MPI_DATATYPE_NULL, out, 1, MPI_INT, 0, world));
        CHECK_EQUAL(out[0], rank + 5);
    } else {
        CHECK_OK(MPI_Gatherv(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, in, ones, places, MPI_INT, 0, world));
        CHECK_OK(MPI_Scatter(in, 1, MPI_INT, MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, 0, world));
    }
    CHECK_OK(MPI_Exscan(in, rank ? out : NULL, 1, MPI_INT, MPI_MAX, world));
    CHECK(!rank || out[0] == rank + 4);
    CHECK_OK(MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_SUM, world));
}

static void test_intercomm(int rank)
{
    int side;
    MPI_Comm inter = make_intercomm(world, 2, &side);
    CHECK_EQUAL(MPI_Scan(in, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_COMM);
    CHECK_EQUAL(MPI_Allreduce(MPI_IN_PLACE, out, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT, out, 1, MPI_INT, inter), MPI_ERR_BUFFER);
    if (rank == 1)
        CHECK_OK(MPI_Reduce(NULL, NULL, 1, MPI_DATATYPE_NULL, MPI_OP_NULL, MPI_PROC_NULL, inter));
    else
        CHECK_OK(MPI_Reduce(side ? &rank : NULL, side ? NULL : out, 1, MPI_INT, MPI_SUM, side ? 0 : MPI_ROOT, inter));
    CHECK(rank || out[0] == 2);
    CHECK_OK(MPI_Comm_free(&inter));
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    int rank = rank_in(world);
    test_buffers(rank);
    test_counts_and_types(rank);
    test_ignored(rank);
    test_intercomm(rank);
    return finish();
}
