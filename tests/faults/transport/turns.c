// RUN: HOLDFAST_NETWORK=tcp -n 4 --virtual-nodes 2
// RUN: HOLDFAST_NETWORK=ucx -n 3 --virtual-nodes 3
/* A program with one calling thread pauses at random among its sends, so it and the library's thread take turns at them
 * and the lock goes on and off. A second thread makes the calls that any thread may. The argument is the seed. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <unistd.h>

#include "tests/support/check.h"
#include "tests/support/ucx_leaks.h"

enum { ROUNDS = 60, BURST = 12, MOST_INTS = 80000 };

static int out[BURST][MOST_INTS], in[BURST][MOST_INTS];
static unsigned seed;
static atomic_bool done;

static void *look_on(void *unused)
{
    for (int flag; !done; usleep(50)) {
        CHECK_OK(MPI_Is_thread_main(&flag));
        CHECK(!flag);
    }
    return unused;
}

static void maybe_pause(void)
{
    if (rand_r(&seed) % 12 == 0)
        usleep((unsigned)rand_r(&seed) % 12000);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void add_slowly(void *from, void *to, int *count, MPI_Datatype *type)
{
    CHECK(*count == 1 && *type == MPI_INT);
    maybe_pause();
    *(int *)to += *(int *)from;
}

static void exchange(int round, MPI_Op add)
{
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), step = 1 + round % (size - 1), sum;
    int from = (rank + size - step) % size;
    MPI_Request requests[2 * BURST + 1];
    MPI_Status statuses[2 * BURST + 1];
    CHECK_OK(MPI_Iallreduce(&round, &sum, 1, MPI_INT, add, MPI_COMM_WORLD, &requests[BURST + BURST]));
    for (int i = 0; i < BURST; i++) {
        int count = 1 + rand_r(&seed) % (rand_r(&seed) % 5 ? 50 : MOST_INTS);
        for (int at = 0; at < count; at++)
            out[i][at] = rank + round + i + count + at;
        CHECK_OK(MPI_Isend(out[i], count, MPI_INT, (rank + step) % size, 0, MPI_COMM_WORLD, &requests[BURST + i]));
        maybe_pause();
        CHECK_OK(MPI_Irecv(in[i], MOST_INTS, MPI_INT, from, 0, MPI_COMM_WORLD, &requests[i]));
    }
    CHECK_OK(MPI_Waitall(2 * BURST + 1, requests, statuses));
    CHECK_EQUAL(sum, round * size);
    for (int i = 0, count; i < BURST; i++) {
        CHECK_OK(MPI_Get_count(&statuses[i], MPI_INT, &count));
        for (int at = 0; at < count; at++)
            CHECK_EQUAL(in[i][at], from + round + i + count + at);
    }
}

int main(int argc, char **argv)
{
    pthread_t onlooker;
    MPI_Op add;
    CHECK_OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &(int){0}));
    seed = (argc > 1 ? 100 * (unsigned)strtoul(argv[1], NULL, 10) : 0) + (unsigned)rank_in(MPI_COMM_WORLD);
    CHECK_OK(MPI_Op_create(add_slowly, 1, &add));
    CHECK(!pthread_create(&onlooker, NULL, look_on, NULL));
    for (int round = 0; round < ROUNDS; round++)
        exchange(round, add);
    done = true;
    CHECK(!pthread_join(onlooker, NULL));
    CHECK_OK(MPI_Op_free(&add));
    return finish();
}
