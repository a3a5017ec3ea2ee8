/* Point-to-point rows, between ranks 0 and 1. */
#include <pthread.h>

#include "tests/bench/measure.h"

enum { BURST = 64, UNEXPECTED = 10000, BLOCK = 8, STRIDE = 16, THREADS = 4 };

static MPI_Datatype strided;

/* Rank 1 sends back the buffer that it received, so no cache holds the data beforehand. */
static void echo(long count, int elements, MPI_Datatype type)
{
    for (long i = 0; i < count; i++) {
        out[0] = i;
        if (!rank)
            MPI_Send(out, elements, type, 1, 0, MPI_COMM_WORLD);
        MPI_Recv(in, elements, type, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank)
            MPI_Send(in, elements, type, 0, 0, MPI_COMM_WORLD);
        CHECK(in[0] == i);
    }
}

static void round_trips(long count)
{
    echo(count, length, MPI_DOUBLE);
}

static void check_echo(void)
{
    check_pattern(in, 0);
}

static void open_strided(void)
{
    MPI_Type_vector(length / STRIDE, BLOCK, STRIDE, MPI_DOUBLE, &strided);
    MPI_Type_commit(&strided);
}

static void strided_round_trips(long count)
{
    echo(count, 1, strided);
}

static void check_strided(void)
{
    for (int i = 1; i < length; i++)
        CHECK_EQUAL(in[i], i % STRIDE < BLOCK ? pattern(0, i) : -1);
}

static void close_strided(void)
{
    MPI_Type_free(&strided);
}

static void reply(long stamp)
{
    if (rank)
        MPI_Send(in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(in, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(in[0] == stamp);
}

static void bursts(long count)
{
    MPI_Request requests[BURST];
    MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE; /* GCC takes some libraries' constant for an empty array */
    for (long i = 0; i < count; i++) {
        out[0] = i;
        for (int k = 0; k < BURST; k++) {
            if (rank)
                MPI_Irecv(in + k, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[k]);
            else
                MPI_Isend(out + k, 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, &requests[k]);
        }
        MPI_Waitall(BURST, requests, no_statuses);
        reply(i);
    }
}

/* The last message is received first, so all the others are waiting by then. */
static void reversed_receives(long count)
{
    static MPI_Request requests[UNEXPECTED];
    MPI_Status *volatile no_statuses = MPI_STATUSES_IGNORE;
    for (long i = 0; i < count; i++) {
        out[0] = i;
        for (int k = 0, last = UNEXPECTED - 1; k < UNEXPECTED; k++) {
            if (rank)
                MPI_Recv(in + last - k, 1, MPI_DOUBLE, 0, last - k, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            else
                MPI_Isend(out + k, 1, MPI_DOUBLE, 1, k, MPI_COMM_WORLD, &requests[k]);
        }
        if (!rank)
            MPI_Waitall(UNEXPECTED, requests, no_statuses);
        reply(i);
    }
}

static void check_receiver(void)
{
    if (rank)
        check_pattern(in, 0);
}

static long trips_per_thread;

static void *echo_on_own_tag(void *tag)
{
    for (long i = 0, value; i < trips_per_thread; i++) {
        if (!rank)
            MPI_Send(&i, 1, MPI_LONG, 1, *(int *)tag, MPI_COMM_WORLD);
        MPI_Recv(&value, 1, MPI_LONG, !rank, *(int *)tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (rank)
            MPI_Send(&value, 1, MPI_LONG, 0, *(int *)tag, MPI_COMM_WORLD);
        CHECK(value == i);
    }
    return NULL;
}

static void threaded_round_trips(long count)
{
    pthread_t threads[THREADS];
    int tags[THREADS];
    trips_per_thread = count;
    for (int i = 0; i < THREADS; i++) {
        tags[i] = i;
        CHECK(!pthread_create(&threads[i], NULL, echo_on_own_tag, &tags[i]));
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
}

const struct row message_rows[] = {
    {"trip-8", 1, .run = round_trips},
    {"trip-1k", 1 << 7, round_trips, .check = check_echo},
    {"trip-64k", 1 << 13, round_trips, .check = check_echo},
    {"trip-1m", 1 << 17, round_trips, .check = check_echo},
    {"trip-16m", 1 << 21, round_trips, .check = check_echo},
    {"burst", BURST, bursts, .check = check_receiver},
    {"strided", (1 << 15) * STRIDE / BLOCK, strided_round_trips, check_strided, .open = open_strided,
     .close = close_strided},
    {"unexpected", UNEXPECTED, reversed_receives, .check = check_receiver},
    {"threads-1", 1, .run = round_trips},
    {"threads-4", .run = threaded_round_trips},
    {0},
};
