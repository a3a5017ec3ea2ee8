/* Point-to-point calls from many threads at once. A lost wake-up shows as a hang. */
// RUN: -n 1
// RUN: -n 2
// RUN: -n 3 --virtual-nodes 2
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <unistd.h>

#include "tests/support/check.h"

#define WORLD MPI_COMM_WORLD

enum { THREADS = 4, ROUNDS = 60, LONG_COUNT = 20000 };

static int rank, next, previous;
static void (*job)(int thread);

static void *run_job(void *thread)
{
    job((int)(intptr_t)thread);
    return NULL;
}

static void in_threads(void (*each)(int thread))
{
    pthread_t threads[THREADS];
    job = each;
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, run_job, (void *)i));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
    CHECK_OK(MPI_Barrier(WORLD));
}

static void keep_order_per_thread(int thread)
{
    int out[LONG_COUNT] = {0}, in[LONG_COUNT];
    for (int round = 0; round < ROUNDS; round++) {
        int count = round % 5 ? 1 : LONG_COUNT;
        MPI_Request request;
        out[count - 1] = round * THREADS + thread;
        CHECK_OK((round % 2 ? MPI_Issend : MPI_Isend)(out, count, MPI_INT, next, thread, WORLD, &request));
        CHECK_OK(MPI_Recv(in, count, MPI_INT, previous, thread, WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK_EQUAL(in[count - 1], out[count - 1]);
    }
}

/* One token visits every thread of every rank, so all threads but one are always waiting. */
static void pass_a_token(int thread)
{
    for (int round = 0, token = 0; round < ROUNDS; round++) {
        int first = !rank && !thread, last = thread == THREADS - 1;
        if (!first)
            CHECK_OK(MPI_Recv(&token, 1, MPI_INT, thread ? rank : previous, thread, WORLD, MPI_STATUS_IGNORE));
        CHECK_EQUAL(token++, (round * size_of(WORLD) + rank) * THREADS + thread);
        /* Now and then the others have time to fall asleep. */
        if (round % 20 == thread)
            usleep(3000);
        CHECK_OK(MPI_Ssend(&token, 1, MPI_INT, last ? next : rank, (thread + 1) % THREADS, WORLD));
        if (first)
            CHECK_OK(MPI_Recv(&token, 1, MPI_INT, previous, thread, WORLD, MPI_STATUS_IGNORE));
    }
}

static atomic_int times_received[THREADS * ROUNDS];

static void share_messages_by_probing(int thread)
{
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Message message;
        MPI_Status status;
        MPI_Request request;
        int number = thread * ROUNDS + round, received;
        CHECK_OK(MPI_Isend(&number, 1, MPI_INT, next, number, WORLD, &request));
        CHECK_OK(MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, &status));
        CHECK_OK(MPI_Mrecv(&received, 1, MPI_INT, &message, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
        CHECK(received == status.MPI_TAG && !times_received[received]++);
    }
}

static MPI_Request shared[THREADS];

static int query(void *state, MPI_Status *status)
{
    return MPI_Status_set_tag(status, state ? 0 : 5);
}

static void end_the_waits_of_others(int thread)
{
    static MPI_Request copies[2];
    MPI_Status status;
    int cancelled;
    if (thread == 2) {
        usleep(5000);
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, rank, 1, WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Grequest_complete(copies[0]));
    } else if (thread == 3) {
        usleep(10000);
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, rank, 2, WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Cancel(&copies[1]));
    } else {
        copies[thread] = shared[thread];
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, rank, thread + 1, WORLD));
        CHECK_OK(MPI_Wait(&shared[thread], &status));
        CHECK_OK(MPI_Test_cancelled(&status, &cancelled));
        CHECK(thread ? cancelled : status.MPI_TAG == 5);
    }
}

static int out_parts[THREADS][LONG_COUNT], in_parts[THREADS][LONG_COUNT];

static void fill_and_read_a_partition(int thread)
{
    out_parts[thread][LONG_COUNT - 1] = rank * THREADS + thread;
    CHECK_OK(MPI_Pready(thread, shared[0]));
    for (int arrived = 0; !arrived;)
        CHECK_OK(MPI_Parrived(shared[1], thread, &arrived));
    CHECK_EQUAL(in_parts[thread][LONG_COUNT - 1], previous * THREADS + thread);
}

static void partitions_belong_to_threads(void)
{
    CHECK_OK(MPI_Psend_init(out_parts, THREADS, LONG_COUNT, MPI_INT, next, 0, WORLD, MPI_INFO_NULL, &shared[0]));
    CHECK_OK(MPI_Precv_init(in_parts, THREADS, LONG_COUNT, MPI_INT, previous, 0, WORLD, MPI_INFO_NULL, &shared[1]));
    CHECK_OK(MPI_Startall(2, shared));
    in_threads(fill_and_read_a_partition);
    CHECK_OK(MPI_Waitall(2, shared, MPI_STATUSES_IGNORE));
    CHECK_OK(MPI_Request_free(&shared[0]));
    CHECK_OK(MPI_Request_free(&shared[1]));
}

static MPI_Comm doomed_comm;
static MPI_Datatype doomed_type;

/* The probe shows that the send has begun, so its handles may be freed. */
static void free_handles_under_a_blocking_call(int thread)
{
    MPI_Message message;
    if (thread == 0) {
        out_parts[1][LONG_COUNT - 2] = 77;
        CHECK_OK(MPI_Send(out_parts, 1, doomed_type, 0, 0, doomed_comm));
    } else if (thread == 1) {
        CHECK_OK(MPI_Mprobe(0, 0, doomed_comm, &message, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Type_free(&(MPI_Datatype){doomed_type}));
        CHECK_OK(MPI_Comm_free(&(MPI_Comm){doomed_comm}));
        CHECK_OK(MPI_Mrecv(in_parts, LONG_COUNT, MPI_INT, &message, MPI_STATUS_IGNORE));
        CHECK_EQUAL(in_parts[0][LONG_COUNT - 1], 77);
    }
}

int main(void)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
    int size = size_of(WORLD);
    rank = rank_in(WORLD);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    in_threads(keep_order_per_thread);
    in_threads(pass_a_token);
    in_threads(share_messages_by_probing);

    CHECK_OK(MPI_Grequest_start(query, NULL, NULL, NULL, &shared[0]));
    CHECK_OK(MPI_Irecv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 9, WORLD, &shared[1]));
    in_threads(end_the_waits_of_others);
    partitions_belong_to_threads();

    CHECK_OK(MPI_Comm_dup(MPI_COMM_SELF, &doomed_comm));
    CHECK_OK(MPI_Type_vector(LONG_COUNT, 1, 2, MPI_INT, &doomed_type));
    CHECK_OK(MPI_Type_commit(&doomed_type));
    in_threads(free_handles_under_a_blocking_call);
    return finish();
}
