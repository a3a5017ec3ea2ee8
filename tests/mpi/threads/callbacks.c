/* Every kind of callback waits for another thread's MPI calls, as Python's wait for the interpreter's lock. */
// RUN: -n 2 -- reductions
// RUN: -n 3 --virtual-nodes 2 -- reductions
// RUN: -n 2 -- own_thread
// RUN: -n 2 -- polling
// RUN: -n 2 --virtual-nodes 2 -- polling
// RUN: -n 2 -- files
// RUN: -n 1 -- others
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tests/mpi/io/scratch.h"

#define WORLD MPI_COMM_WORLD

enum { PATIENCE_S = 20, LONG_COUNT = 100000 };

static int rank, size;
static atomic_int calls;

static pthread_t start_thread(void *(*job)(void *))
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, job, NULL));
    return thread;
}

static void join(pthread_t thread)
{
    CHECK(!pthread_timedjoin_np(thread, NULL, &(struct timespec){.tv_sec = time(NULL) + PATIENCE_S}));
}

static void *make_local_calls(void *unused)
{
    MPI_Datatype type;
    int *limit, found;
    CHECK_OK(MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &limit, &found));
    CHECK(!MPI_Type_contiguous(2, MPI_INT, &type) && !MPI_Type_free(&type));
    return unused;
}

static int await_local_calls(void)
{
    join(start_thread(make_local_calls));
    calls++;
    return MPI_SUCCESS;
}

#define CHECK_CALLS_BACK(call)  \
    do {                        \
        int before_ = calls;    \
        CHECK_OK(call);         \
        CHECK(calls > before_); \
    } while (0)

/* Reductions. */

static void (*while_adding)(void);

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    CHECK(*type == MPI_INT);
    while_adding();
    for (int i = 0; i < *count; i++)
        ((int *)inout)[i] += ((int *)in)[i];
}

static void wait_in_reduction(void)
{
    await_local_calls();
}

static void reductions(MPI_Op op)
{
    static int ones[LONG_COUNT], sums[LONG_COUNT];
    MPI_Request request;
    while_adding = wait_in_reduction;
    for (int i = 0; i < LONG_COUNT; i++)
        ones[i] = 1;
    CHECK_CALLS_BACK(MPI_Reduce_local(ones, sums, 1, MPI_INT, op));
    for (int count = 1; count <= LONG_COUNT; count += LONG_COUNT - 1) {
        int *last = &sums[count - 1];
        CHECK(!MPI_Allreduce(ones, sums, count, MPI_INT, op, WORLD) && *last == size);
        CHECK(!MPI_Scan(ones, sums, count, MPI_INT, op, WORLD) && *last == rank + 1);
        CHECK_OK(MPI_Iallreduce(ones, sums, count, MPI_INT, op, WORLD, &request));
        CHECK(!MPI_Wait(&request, MPI_STATUS_IGNORE) && *last == size);
        CHECK_OK(MPI_Scan_init(ones, sums, count, MPI_INT, op, WORLD, MPI_INFO_NULL, &request));
        for (int run = 0; run < 2; run++)
            CHECK(!MPI_Start(&request) && !MPI_Wait(&request, MPI_STATUS_IGNORE) && *last == rank + 1);
        CHECK_OK(MPI_Request_free(&request));
    }
}

static pthread_t main_thread;
static atomic_bool stop;

static void check_thread(void)
{
    CHECK(pthread_equal(pthread_self(), main_thread));
}

static void *poll_until_stopped(void *unused)
{
    for (int found; !stop;)
        CHECK_OK(MPI_Iprobe(MPI_ANY_SOURCE, 0, WORLD, &found, MPI_STATUS_IGNORE));
    return unused;
}

/* A thread that only polls may hold a lock that the function needs. */
static void a_blocking_call_runs_its_own_function(MPI_Op op)
{
    while_adding = check_thread;
    pthread_t poller = start_thread(poll_until_stopped);
    for (int round = 0; round < 50; round++) {
        int sum = 1;
        CHECK(!MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD) && sum == size);
    }
    stop = true;
    join(poller);
}

enum { GO, ASK, ANSWER, ASLEEP_US = 20000 };

static pthread_t receiver;
static bool joined;

static void *receive_answer(void *unused)
{
    usleep(ASLEEP_US);
    CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 1, GO, WORLD));
    CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 1, ANSWER, WORLD, MPI_STATUS_IGNORE));
    return unused;
}

static void await_receiver(void)
{
    if (rank)
        return;
    CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 1, ASK, WORLD));
    if (pthread_equal(pthread_self(), main_thread)) {
        join(receiver);
        joined = true;
    }
}

/* The thread that polls for all blocks in the function, so the other must take over. The naps only make it likely that
 * the threads have those roles. */
static void another_thread_polls_meanwhile(MPI_Op op)
{
    MPI_Request request;
    int sum = 1;
    while_adding = await_receiver;
    CHECK_OK(MPI_Barrier(WORLD));
    if (rank) {
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 0, GO, WORLD, MPI_STATUS_IGNORE));
        usleep(ASLEEP_US);
    } else {
        receiver = start_thread(receive_answer);
    }
    CHECK_OK(MPI_Ireduce(rank ? &sum : MPI_IN_PLACE, rank ? NULL : &sum, 1, MPI_INT, op, 0, WORLD, &request));
    CHECK(!MPI_Wait(&request, MPI_STATUS_IGNORE) && (rank || sum == 2));
    if (rank) {
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, 0, ASK, WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 0, ANSWER, WORLD));
    } else if (!joined) {
        join(receiver);
    }
}

/* Callbacks differ in their parameters, and most of these use none. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
// NOLINTBEGIN(misc-unused-parameters)

static int read_ints(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state)
{
    memcpy(user, stored, (size_t)count * sizeof(int));
    return await_local_calls();
}

static int write_ints(void *user, MPI_Datatype type, int count, void *stored, MPI_Offset position, void *state)
{
    memcpy(stored, user, (size_t)count * sizeof(int));
    return await_local_calls();
}

static int stored_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
    *extent = sizeof(int);
    return await_local_calls();
}

static int copy_attribute(MPI_Comm comm, int key, void *state, void *value, void *copy, int *wanted)
{
    *wanted = false;
    return await_local_calls();
}

static int delete_attribute(MPI_Comm comm, int key, void *value, void *state)
{
    return await_local_calls();
}

static void handle_error(MPI_Comm *comm, int *error, ...)
{
    await_local_calls();
}

static int query_request(void *state, MPI_Status *status)
{
    return await_local_calls();
}

static int free_request(void *state)
{
    return await_local_calls();
}

static int cancel_request(void *state, int complete)
{
    return await_local_calls();
}

static void on_event(MPI_T_event_instance event, MPI_T_event_registration handle, MPI_T_cb_safety safety, void *state)
{
    await_local_calls();
}

// NOLINTEND(misc-unused-parameters)

static void files(void)
{
    MPI_Request request;
    int read = -1;
    CHECK_OK(MPI_Register_datarep("waiting", read_ints, write_ints, stored_extent, NULL));
    enter_scratch();
    MPI_File file = open_temporary(WORLD, "converted", MPI_INFO_NULL);
    CHECK_CALLS_BACK(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "waiting", MPI_INFO_NULL));
    CHECK_CALLS_BACK(MPI_File_write_at_all(file, rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_CALLS_BACK(MPI_File_read_at(file, rank, &read, 1, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_EQUAL(read, rank);
    CHECK(!MPI_File_sync(file) && !MPI_Barrier(WORLD) && !MPI_File_sync(file));
    CHECK_OK(MPI_File_iread_at_all(file, !rank, &read, 1, MPI_INT, &request));
    CHECK(!MPI_Wait(&request, MPI_STATUS_IGNORE) && read == !rank);
    CHECK_OK(MPI_File_close(&file));
    leave_scratch(WORLD);
}

static void others(void)
{
    MPI_Comm copy;
    MPI_Errhandler handler;
    MPI_Request request;
    MPI_T_event_registration registration;
    int key, index, level;
    CHECK_OK(MPI_Comm_create_keyval(copy_attribute, delete_attribute, &key, NULL));
    CHECK_OK(MPI_Comm_set_attr(WORLD, key, NULL));
    CHECK_CALLS_BACK(MPI_Comm_dup(WORLD, &copy));
    CHECK_CALLS_BACK(MPI_Comm_delete_attr(WORLD, key));
    CHECK_OK(MPI_Comm_free_keyval(&key));

    CHECK(!MPI_Comm_create_errhandler(handle_error, &handler) && !MPI_Comm_set_errhandler(copy, handler));
    CHECK_CALLS_BACK(MPI_Comm_call_errhandler(copy, MPI_ERR_OTHER));

    CHECK_OK(MPI_Grequest_start(query_request, free_request, cancel_request, NULL, &request));
    CHECK_CALLS_BACK(MPI_Cancel(&request));
    CHECK_OK(MPI_Grequest_complete(request));
    CHECK_CALLS_BACK(MPI_Wait(&request, MPI_STATUS_IGNORE));

    CHECK(!MPI_T_init_thread(MPI_THREAD_MULTIPLE, &level) && !MPI_T_event_get_index("revoked", &index));
    CHECK_OK(MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration));
    CHECK_OK(MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_NONE, MPI_INFO_NULL, NULL, on_event));
    CHECK_CALLS_BACK(MPIX_Comm_revoke(copy));
    CHECK(!MPI_T_event_handle_free(registration, NULL, NULL) && !MPI_T_finalize());
    CHECK(!MPI_Comm_free(&copy) && !MPI_Errhandler_free(&handler));
}

int main(int argc, char **argv)
{
    MPI_Op op;
    CHECK_OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0}));
    rank = rank_in(WORLD);
    size = size_of(WORLD);
    main_thread = pthread_self();
    CHECK_OK(MPI_Op_create(add, true, &op));
    if (!strcmp(argv[1], "reductions"))
        reductions(op);
    else if (!strcmp(argv[1], "own_thread"))
        a_blocking_call_runs_its_own_function(op);
    else if (!strcmp(argv[1], "polling"))
        another_thread_polls_meanwhile(op);
    else if (!strcmp(argv[1], "files"))
        files();
    else
        others();
    CHECK_OK(MPI_Op_free(&op));
    return finish();
}
