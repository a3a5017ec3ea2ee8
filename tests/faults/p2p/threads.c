/* A death, and then a revoke, wake every thread that they concern and no other. */
// RUN: -n 2 --on-failure continue => 1
// RUN: -n 2 --on-failure continue --virtual-nodes 2 => 1
#include <pthread.h>
#include <stdint.h>

#include "tests/support/faults.h"

enum call { RECEIVE, SEND, PROBE, WAIT, WILDCARD_RECEIVE, WILDCARD_WAIT, CALLS };
enum { SENT, NEVER_SENT, GO };

static MPI_Comm comm;
static int peer;

static int block_in(enum call call)
{
    MPI_Request request;
    int source = call >= WILDCARD_RECEIVE ? MPI_ANY_SOURCE : peer;
    if (call == SEND)
        return MPI_Ssend(NULL, 0, MPI_BYTE, peer, SENT, comm);
    if (call == PROBE)
        return MPI_Probe(source, NEVER_SENT, comm, MPI_STATUS_IGNORE);
    if (call == RECEIVE || call == WILDCARD_RECEIVE)
        return MPI_Recv(NULL, 0, MPI_BYTE, source, NEVER_SENT, comm, MPI_STATUS_IGNORE);
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_BYTE, source, NEVER_SENT, comm, &request));
    int error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (error == MPIX_ERR_PROC_FAILED_PENDING)
        CHECK_OK(MPI_Request_free(&request));
    return error;
}

static void *run_call(void *call)
{
    return (void *)(intptr_t)block_in((enum call)(intptr_t)call);
}

static void *wait_unharmed(void *unused)
{
    CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, GO, MPI_COMM_SELF, MPI_STATUS_IGNORE));
    return unused;
}

static int outcome_of(pthread_t thread)
{
    void *error;
    CHECK(!pthread_join(thread, &error));
    return (int)(intptr_t)error;
}

/* The outcomes are the same if a thread is late; the pause makes it likely that all are asleep. */
static void block_threads(pthread_t threads[CALLS])
{
    for (intptr_t call = 0; call < CALLS; call++)
        CHECK(!pthread_create(&threads[call], NULL, run_call, (void *)call));
    usleep(20000);
}

/* The probe shows that the send has begun, so the communicator may be freed before that has returned. */
static void revoke_and_free_under_a_call(void)
{
    pthread_t thread;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &comm));
    MPI_Comm copy = comm;
    CHECK(!pthread_create(&thread, NULL, run_call, (void *)SEND));
    CHECK_OK(MPI_Probe(0, SENT, copy, MPI_STATUS_IGNORE));
    CHECK_OK(MPIX_Comm_revoke(copy));
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK_EQUAL(outcome_of(thread), MPIX_ERR_REVOKED);
}

int main(void)
{
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &(int){0});
    return_errors();
    comm = MPI_COMM_WORLD;
    if (rank_in(comm)) {
        CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, 0, GO, comm, MPI_STATUS_IGNORE));
        die_if(1);
    }
    pthread_t threads[CALLS], bystander;
    CHECK(!pthread_create(&bystander, NULL, wait_unharmed, NULL));
    peer = 1;
    block_threads(threads);
    CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, 1, GO, comm));
    for (int call = 0; call < CALLS; call++)
        CHECK_EQUAL(outcome_of(threads[call]),
                    call == WILDCARD_WAIT ? MPIX_ERR_PROC_FAILED_PENDING : MPIX_ERR_PROC_FAILED);

    CHECK_EQUAL(acknowledge(comm, 1), 1);
    peer = 0;
    block_threads(threads);
    CHECK_OK(MPIX_Comm_revoke(comm));
    for (int call = 0; call < CALLS; call++)
        CHECK_EQUAL(outcome_of(threads[call]), MPIX_ERR_REVOKED);

    revoke_and_free_under_a_call();
    CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, 0, GO, MPI_COMM_SELF));
    CHECK(!pthread_join(bystander, NULL));
    return finish();
}
