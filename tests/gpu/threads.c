/* GPU buffers work from threads that have no CUDA context, the library's own thread among them. */
// RUN: -n 2
// RUN: -n 2 --virtual-nodes 2
#include <pthread.h>
#include <unistd.h>

#include "tests/gpu/buffers.h"

enum { THREADS = 3, INTS = 120000, LONG_BYTES = 8 * MIB };

static int rank;
static char *outs[THREADS], *ins[THREADS];

static void *exchange(void *argument)
{
    int index = (int)(intptr_t)argument;
    MPI_Datatype type = shape(index, INTS);
    for (int round = 0; round < 4; round++)
        CHECK_OK(MPI_Sendrecv(outs[index], 1, type, !rank, index, ins[index], 1, type, !rank, index, MPI_COMM_WORLD,
                              MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Type_free(&type));
    return NULL;
}

/* The sender makes no MPI call until the receiver has created a file. */
static void test_sending_in_background(void)
{
    char path[64], *buffer = make(POOLED, LONG_BYTES, (unsigned)rank);
    MPI_Request request;
    snprintf(path, sizeof path, "/tmp/holdfast-gpu-%d", getpid());
    CHECK_OK(MPI_Bcast(path, sizeof path, MPI_CHAR, 0, MPI_COMM_WORLD));
    if (rank) {
        CHECK_OK(MPI_Recv(buffer, LONG_BYTES, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK(!fclose(fopen(path, "w")) && holds_pattern(buffer, LONG_BYTES, 0));
    } else {
        CHECK_OK(MPI_Isend(buffer, LONG_BYTES, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request));
        while (unlink(path))
            usleep(1000);
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    CHECK_OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0}));
    start_cuda();
    rank = rank_in(MPI_COMM_WORLD);
    for (int i = 0; i < THREADS; i++) {
        outs[i] = make(DEVICE, span_of(INTS), !rank);
        ins[i] = make(DEVICE, span_of(INTS), 7);
        CHECK(!pthread_create(&threads[i], NULL, exchange, (void *)(intptr_t)i));
    }
    for (int i = 0; i < THREADS; i++) {
        char *theirs = pattern(span_of(INTS), (unsigned)rank), *expected = pattern(span_of(INTS), 7);
        MPI_Datatype type = shape(i, INTS);
        CHECK_OK(MPI_Sendrecv(theirs, 1, type, 0, 0, expected, 1, type, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE));
        CHECK(!pthread_join(threads[i], NULL) && holds(ins[i], expected, span_of(INTS)));
        CHECK_OK(MPI_Type_free(&type));
        free(theirs);
        free(expected);
    }
    test_sending_in_background();
    return finish();
}
