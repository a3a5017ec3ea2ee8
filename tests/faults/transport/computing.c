// RUN: HOLDFAST_NETWORK=tcp -n 2 --virtual-nodes 2 -- first burst flood window long buffered
// RUN: HOLDFAST_NETWORK=tcp -n 2 --virtual-nodes 2 -- threads first burst flood
// RUN: HOLDFAST_NETWORK=tcp HOLDFAST_EAGER_MEMORY=0 -n 2 --virtual-nodes 2 -- credit
// RUN: HOLDFAST_NETWORK=ucx -n 2 --virtual-nodes 2 -- first burst flood flood window long
// RUN: HOLDFAST_SINGLE_COPY=no -n 2 -- first burst flood window long buffered
/* What rank 0 has started reaches rank 1 although rank 0 makes no further call. Signals stand in for messages. */
#include <stdbool.h>
#include <string.h>

#include "tests/support/faults.h"
#include "tests/support/ucx_leaks.h"

enum { FLOOD = 250, SHORT_BYTES = 60000, WINDOW_BYTES = 1 << 20, PATIENCE_S = 20 };

static int rank, other_pid;
static sigset_t signals;
static char bytes[FLOOD * SHORT_BYTES];

static void compute_until_told(const char *what)
{
    if (sigtimedwait(&signals, NULL, &(struct timespec){.tv_sec = PATIENCE_S}) < 0)
        FAIL("%s waits for this rank's next call", what);
}

static void tell(void)
{
    CHECK(!kill(other_pid, SIGUSR1));
}

/* Through the daemons, so that the ranks have no connection yet. */
static void learn_pid(void)
{
    for (int turn = 0; turn < 2; turn++) {
        int pid = turn == rank ? getpid() : -1;
        CHECK_OK(MPIX_Comm_agree(MPI_COMM_WORLD, &pid));
        other_pid = turn == rank ? other_pid : pid;
    }
}

static void receive(int count, int size)
{
    for (int i = 0; i < count; i++) {
        char *message = bytes + (size_t)i * (size_t)size;
        CHECK_OK(MPI_Recv(message, size, MPI_CHAR, !rank, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK(message[0] == (char)i && message[size - 1] == (char)i);
    }
}

static void start_sends(int count, int size, MPI_Request *requests)
{
    for (int i = 0; i < count; i++) {
        char *message = memset(bytes + (size_t)i * (size_t)size, i, (size_t)size);
        CHECK_OK(MPI_Isend(message, size, MPI_CHAR, !rank, i, MPI_COMM_WORLD, &requests[i]));
    }
}

/* The receiver starts late, so that a flood finds the ring or the socket full. */
static void sends(int count, int size)
{
    MPI_Request requests[FLOOD];
    if (rank) {
        compute_until_told("starting the sends");
        receive(count, size);
        tell();
        return;
    }
    start_sends(count, size, requests);
    tell();
    compute_until_told("a send");
    CHECK_OK(MPI_Waitall(count, requests, MPI_STATUSES_IGNORE));
}

static void buffered(void)
{
    if (rank) {
        receive(1, sizeof bytes);
        tell();
        return;
    }
    memset(bytes, 0, sizeof bytes);
    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    CHECK_OK(MPI_Bsend(bytes, sizeof bytes, MPI_CHAR, 1, 0, MPI_COMM_WORLD));
    compute_until_told("a buffered send");
    CHECK_OK(MPI_Buffer_detach(&(void *){0}, &(int){0}));
}

/* Rank 0 takes a whole window of messages that had already come, and so does not poll. Rank 1 needs the room back. */
static void credit(void)
{
    enum { COUNT = WINDOW_BYTES / SHORT_BYTES + 1 };
    MPI_Request requests[COUNT];
    if (rank) {
        start_sends(COUNT, SHORT_BYTES, requests);
        CHECK_OK(MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE));
        compute_until_told("receiving");
        /* A send completes unreceived only if it is eager. */
        for (int done = 0; !done;) {
            CHECK_OK(MPI_Isend(bytes, 1, MPI_CHAR, 0, 0, MPI_COMM_WORLD, requests));
            for (int polls = 0; !done && polls < 1000; polls++)
                CHECK_OK(MPI_Test(requests, &done, MPI_STATUS_IGNORE));
            CHECK(done || !MPI_Request_free(requests));
        }
        tell();
        CHECK_OK(MPI_Send(NULL, 0, MPI_CHAR, 0, 1, MPI_COMM_WORLD));
        return;
    }
    CHECK_OK(MPI_Probe(1, COUNT - 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    receive(COUNT, SHORT_BYTES);
    tell();
    compute_until_told("the credit");
    for (MPI_Status status = {0}; !status.MPI_TAG;)
        CHECK_OK(MPI_Recv(bytes, 1, MPI_CHAR, 1, MPI_ANY_TAG, MPI_COMM_WORLD, &status));
}

static void window(void)
{
    static int cells[8], values[8] = {1, 2, 3, 4, 5, 6, 7, 8};
    MPI_Win win;
    CHECK_OK(MPI_Win_create(cells, sizeof cells, sizeof *cells, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK(MPI_Win_lock_all(0, win));
    if (rank) {
        for (int last = 0; last != 8;) {
            CHECK_OK(MPI_Fetch_and_op(NULL, &last, MPI_INT, 1, 7, MPI_NO_OP, win));
            CHECK_OK(MPI_Win_flush(1, win));
        }
        tell();
    } else {
        for (int i = 0; i < 8; i++)
            CHECK_OK(MPI_Accumulate(&values[i], 1, MPI_INT, 1, i, 1, MPI_INT, MPI_REPLACE, win));
        compute_until_told("a window's operation");
    }
    CHECK_OK(MPI_Win_unlock_all(win));
    CHECK_OK(MPI_Win_free(&win));
}

int main(int argc, char **argv)
{
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    CHECK(!sigprocmask(SIG_BLOCK, &signals, NULL));
    bool threads = !strcmp(argv[1], "threads");
    CHECK_OK(MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &(int){0}));
    rank = rank_in(MPI_COMM_WORLD);
    learn_pid();
    for (int i = 1 + threads; i < argc; i++) {
        if (!strcmp(argv[i], "first"))
            sends(1, 1);
        else if (!strcmp(argv[i], "burst"))
            sends(8, 4);
        else if (!strcmp(argv[i], "flood"))
            sends(FLOOD, SHORT_BYTES);
        else if (!strcmp(argv[i], "long"))
            sends(1, sizeof bytes);
        else if (!strcmp(argv[i], "buffered"))
            buffered();
        else if (!strcmp(argv[i], "credit"))
            credit();
        else
            window();
        CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    }
    return finish();
}
