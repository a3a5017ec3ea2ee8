/* Operations at any size, named as sweep-trip:4096. The size is in bytes, and for each pair where ranks exchange
 * blocks. The data is doubles, or single bytes where a double would not fit. */
#include <string.h>

#include "tests/bench/measure.h"

/* A prime, so that no piece of a power-of-two size can stand in for another. */
enum { PERIOD = 1021, ALL_RANKS = -1 };

static char *sent, *received;
static MPI_Datatype type;
static size_t width;
static int elements;

static void open_buffers(void)
{
    width = sweep_bytes < sizeof(double) ? 1 : sizeof(double);
    type = width == 1 ? MPI_UNSIGNED_CHAR : MPI_DOUBLE;
    elements = (int)(sweep_bytes / width);
    CHECK(!posix_memalign((void **)&sent, 4096, sweep_bytes * size));
    CHECK(!posix_memalign((void **)&received, 4096, sweep_bytes * size));
}

static void close_buffers(void)
{
    free(sent);
    free(received);
}

/* Writes one rank's data, or the sum of all, to `block`; or with `comparing`, checks that it is there. */
static void lay_out(char *block, int of_rank, int comparing)
{
    double doubles[PERIOD];
    unsigned char bytes[PERIOD];
    for (int i = 0; i < PERIOD && i < elements; i++) {
        doubles[i] = of_rank == ALL_RANKS ? (pattern(0, i) + pattern(size - 1, i)) * size / 2 : pattern(of_rank, i);
        bytes[i] = (unsigned char)(long)doubles[i];
    }
    const void *period = width == 1 ? (void *)bytes : doubles;
    for (size_t at = 0, step = PERIOD * width; at < sweep_bytes; at += step) {
        step = step < sweep_bytes - at ? step : sweep_bytes - at;
        if (comparing)
            CHECK(!memcmp(block + at, period, step));
        else
            memcpy(block + at, period, step);
    }
}

static void fill_one(void)
{
    lay_out(sent, rank, 0);
}

static void fill_all(void)
{
    for (int to = 0; to < size; to++)
        lay_out(sent + to * sweep_bytes, rank * size + to, 0);
}

static void trips(long count)
{
    for (long i = 0; i < count; i++) {
        if (!rank)
            MPI_Send(sent, elements, type, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(received, elements, type, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank)
            MPI_Send(received, elements, type, 0, 0, MPI_COMM_WORLD);
    }
}

static void check_trip(void)
{
    lay_out(received, 0, 1);
}

static void broadcasts(long count)
{
    for (long i = 0; i < count; i++)
        MPI_Bcast(sent, elements, type, (int)(i % size), MPI_COMM_WORLD);
}

static void check_broadcast(void)
{
    lay_out(sent, 0, 1);
}

static void reductions(long count)
{
    for (long i = 0; i < count; i++)
        MPI_Reduce(sent, received, elements, type, MPI_SUM, (int)(i % size), MPI_COMM_WORLD);
}

static void check_reduction(void)
{
    if (!rank)
        lay_out(received, ALL_RANKS, 1);
}

static void allreduces(long count)
{
    for (long i = 0; i < count; i++)
        MPI_Allreduce(sent, received, elements, type, MPI_SUM, MPI_COMM_WORLD);
}

static void check_allreduce(void)
{
    lay_out(received, ALL_RANKS, 1);
}

static void allgathers(long count)
{
    for (long i = 0; i < count; i++)
        MPI_Allgather(sent, elements, type, received, elements, type, MPI_COMM_WORLD);
}

static void check_allgather(void)
{
    for (int from = 0; from < size; from++)
        lay_out(received + from * sweep_bytes, from, 1);
}

static void alltoalls(long count)
{
    for (long i = 0; i < count; i++)
        MPI_Alltoall(sent, elements, type, received, elements, type, MPI_COMM_WORLD);
}

static void check_alltoall(void)
{
    for (int from = 0; from < size; from++)
        lay_out(received + from * sweep_bytes, from * size + rank, 1);
}

const struct row sweep_rows[] = {
    {"sweep-trip", 0, trips, check_trip, open_buffers, close_buffers, fill_one},
    {"sweep-bcast", 0, broadcasts, check_broadcast, open_buffers, close_buffers, fill_one},
    {"sweep-reduce", 0, reductions, check_reduction, open_buffers, close_buffers, fill_one},
    {"sweep-allreduce", 0, allreduces, check_allreduce, open_buffers, close_buffers, fill_one},
    {"sweep-allgather", 0, allgathers, check_allgather, open_buffers, close_buffers, fill_one},
    {"sweep-alltoall", 0, alltoalls, check_alltoall, open_buffers, close_buffers, fill_all},
    {0},
};
