/* Threads make communicators at once, from parents of their own and, by tag, from the same one. */
// RUN: -n 3
// RUN: -n 4 --virtual-nodes 2
#include <pthread.h>

#include "tests/mpi/comm/common.h"

enum { THREADS = 4, ROUNDS = 40 };

static MPI_Comm parents[THREADS];

static void check_own_and_free(MPI_Comm comm, int thread)
{
    int sum;
    CHECK_OK(MPI_Allreduce(&thread, &sum, 1, MPI_INT, MPI_SUM, comm));
    CHECK_EQUAL(sum, thread * size_of(comm));
    CHECK_OK(MPI_Comm_free(&comm));
}

static void *construct(void *argument)
{
    int thread = (int)(intptr_t)argument, is_main;
    CHECK_OK(MPI_Is_thread_main(&is_main));
    CHECK(!is_main);
    MPI_Group world = group_of(MPI_COMM_WORLD);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm made, later;
        MPI_Request request;
        CHECK_OK(MPI_Comm_idup(parents[thread], &later, &request));
        CHECK_OK(MPI_Comm_create_group(MPI_COMM_WORLD, world, thread, &made));
        check_own_and_free(made, thread);
        CHECK_OK(MPI_Comm_split(parents[thread], rank_in(MPI_COMM_WORLD) % 2, 0, &made));
        check_own_and_free(made, thread);
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        check_own_and_free(later, thread);
    }
    CHECK_OK(MPI_Group_free(&world));
    return NULL;
}

int main(void)
{
    int provided;
    pthread_t threads[THREADS];
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    for (intptr_t i = 0; i < THREADS; i++) {
        CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &parents[i]));
        CHECK_OK(pthread_create(&threads[i], NULL, construct, (void *)i));
    }
    for (int i = 0; i < THREADS; i++) {
        CHECK_OK(pthread_join(threads[i], NULL));
        CHECK_OK(MPI_Comm_free(&parents[i]));
    }
    return finish();
}
