/* Collective rows, on all ranks. */
#include "tests/bench/measure.h"

#ifdef WITH_ULFM
#include <mpi-ext.h>
#endif

static MPI_Request persistent;

static void barriers(long count)
{
    for (long i = 0; i < count; i++)
        MPI_Barrier(MPI_COMM_WORLD);
}

static void allreduces(long count)
{
    for (long i = 0; i < count; i++) {
        out[0] = i;
        MPI_Allreduce(out, in, length, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        CHECK(in[0] == i * size);
    }
}

static void check_sums(void)
{
    for (int i = 1; i < length; i++)
        CHECK_EQUAL(in[i], (pattern(0, i) + pattern(size - 1, i)) * size / 2);
}

static void open_persistent(void)
{
    MPI_Allreduce_init(out, in, length, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &persistent);
}

static void persistent_allreduces(long count)
{
    for (long i = 0; i < count; i++) {
        out[0] = i;
        MPI_Start(&persistent);
        MPI_Wait(&persistent, MPI_STATUS_IGNORE);
        CHECK(in[0] == i * size);
    }
}

static void close_persistent(void)
{
    MPI_Request_free(&persistent);
}

/* The root changes each time, so that one broadcast cannot overlap the next. */
static void broadcasts(long count)
{
    for (long i = 0; i < count; i++) {
        int root = (int)(i % size);
        out[0] = rank == root ? i : -1;
        MPI_Bcast(out, length, MPI_DOUBLE, root, MPI_COMM_WORLD);
        CHECK(out[0] == i);
    }
}

static void check_broadcast(void)
{
    check_pattern(out, 0);
}

static void splits(long count)
{
    for (long i = 0; i < count; i++) {
        MPI_Comm reversed;
        MPI_Comm_split(MPI_COMM_WORLD, 0, size - rank, &reversed);
        CHECK(rank_in(reversed) == size - 1 - rank);
        MPI_Comm_free(&reversed);
    }
}

const struct row collective_rows[] = {
    {"barrier", .run = barriers},
    {"allreduce-8", 1, .run = allreduces},
    {"persistent-8", 1, persistent_allreduces, .open = open_persistent, .close = close_persistent},
    {"allreduce-1m", 1 << 17, allreduces, .check = check_sums},
    {"bcast-1m", 1 << 17, broadcasts, .check = check_broadcast},
    {"split", .run = splits},
    {0},
};

#ifdef WITH_ULFM
static void agreements(long count)
{
    for (long i = 0; i < count; i++) {
        int flag = i % size == rank ? (int)i : ~0;
        MPIX_Comm_agree(MPI_COMM_WORLD, &flag);
        CHECK(flag == i);
    }
}

static void shrinks(long count)
{
    for (long i = 0; i < count; i++) {
        MPI_Comm shrunk;
        MPIX_Comm_shrink(MPI_COMM_WORLD, &shrunk);
        CHECK(size_of(shrunk) == size);
        MPI_Comm_free(&shrunk);
    }
}

const struct row agreement_rows[] = {{"agree", .run = agreements}, {"shrink", .run = shrinks}, {0}};
#else
const struct row agreement_rows[] = {{0}};
#endif
