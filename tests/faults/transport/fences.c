// RUN: HOLDFAST_NETWORK=ofi HOLDFAST_RDMA=yes -n 3 --virtual-nodes 3 --on-failure continue -- stream => 3
// RUN: HOLDFAST_NETWORK=ofi HOLDFAST_RDMA=yes -n 3 --virtual-nodes 3 --on-failure continue -- window => 3
// RUN: HOLDFAST_NETWORK=ofi HOLDFAST_RDMA=yes -n 3 --virtual-nodes 3 --on-failure continue -- dead => 2
/* A fence takes a process off the fabric, and must cost the traffic that has nothing to do with its cause no byte. With
 * the argument "stopped", which needs a real card, a put and a get complete while their target is stopped. */
#include "tests/faults/transport/fabric.h"

enum { ROUNDS = 6, INTS = 1 << 20, MESSAGES = 24 };

static int rank, next, previous, *out, *in, *spare;

static void fill(int *ints, int count, int seed)
{
    for (int i = 0; i < count; i++)
        ints[i] = seed + i;
}

static void check_filled(const int *ints, int count, int seed)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(ints[i], seed + i);
}

/* Rank 0 matches a long message and at once revokes its communicator, which is sure to take a fence. */
static MPI_Comm prepare_fence(MPI_Request *request)
{
    MPI_Comm doomed;
    move_all_to_fabric(MPI_COMM_WORLD);
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &doomed));
    *request = MPI_REQUEST_NULL;
    if (rank == 1)
        CHECK_OK(MPI_Isend(spare, INTS, MPI_INT, 0, 0, doomed, request));
    if (!rank)
        CHECK_OK(MPI_Probe(1, 0, doomed, MPI_STATUS_IGNORE));
    return doomed;
}

static void cause_fence(MPI_Comm *doomed, MPI_Request *request)
{
    if (!rank) {
        CHECK_OK(MPI_Irecv(spare, INTS, MPI_INT, 1, 0, *doomed, request));
        CHECK_OK(MPIX_Comm_revoke(*doomed));
    }
    int error = MPI_Wait(request, MPI_STATUS_IGNORE);
    CHECK(!error || error == MPIX_ERR_REVOKED);
    CHECK_OK(MPI_Comm_free(doomed));
}

static void send_through_fences(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request requests[2 * MESSAGES], request;
        MPI_Comm doomed = prepare_fence(&request);
        int at = 0;
        fill(out, INTS, round + rank);
        for (int i = 0, count; i < MESSAGES; i++, at += count) {
            count = i % 8 ? 1 + (i + round) * 7919 % 20000 : 150000 + i;
            CHECK_OK(MPI_Irecv(in + at, count, MPI_INT, previous, 1, MPI_COMM_WORLD, &requests[i]));
            CHECK_OK(MPI_Isend(out + at, count, MPI_INT, next, 1, MPI_COMM_WORLD, &requests[MESSAGES + i]));
        }
        cause_fence(&doomed, &request);
        CHECK_OK(MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE));
        check_filled(in, at, round + previous);
    }
}

/* Returns once puts to the rank go by RDMA. */
static void await_key(int target, MPI_Win win)
{
    for (unsigned long long before = reading(&meters, "rdma_bytes"); reading(&meters, "rdma_bytes") == before;) {
        CHECK_OK(MPI_Put(out, 1, MPI_INT, target, 0, 1, MPI_INT, win));
        CHECK_OK(MPI_Win_flush(target, win));
    }
}

static void put_through_fences(MPI_Win win)
{
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request request;
        MPI_Comm doomed = prepare_fence(&request);
        await_key(next, win);
        fill(out, INTS, round + rank);
        for (int at = 0; at < INTS; at += INTS / 8)
            CHECK_OK(MPI_Put(out + at, INTS / 8, MPI_INT, next, at, INTS / 8, MPI_INT, win));
        cause_fence(&doomed, &request);
        CHECK_OK(MPI_Win_flush(next, win));
        meet(MPI_COMM_WORLD);
        check_filled(in, INTS, round + previous);
        doomed = prepare_fence(&request);
        CHECK_OK(MPI_Get(out, INTS, MPI_INT, previous, 0, INTS, MPI_INT, win));
        cause_fence(&doomed, &request);
        CHECK_OK(MPI_Win_flush(previous, win));
        check_filled(out, INTS, round + next);
    }
}

/* Nothing of a dead origin's lands once its death is known. */
static void lose_an_origin(MPI_Win win)
{
    await_key(next, win);
    meet(MPI_COMM_WORLD);
    if (rank == 2)
        die_after_us(20000);
    fill(out, INTS, 1);
    int error = MPI_SUCCESS;
    while (rank && !error) {
        CHECK_OK(MPI_Put(out, INTS, MPI_INT, next, 0, INTS, MPI_INT, win));
        error = MPI_Win_flush(next, win);
    }
    CHECK_EQUAL(MPI_Recv(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    fill(in, INTS, -7);
    MPI_Comm survivors;
    CHECK_OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors));
    move_all_to_fabric(survivors);
    check_filled(in, INTS, -7);
}

static void reach_a_stopped_target(MPI_Win win)
{
    int pid = getpid();
    await_key(next, win);
    meet(MPI_COMM_WORLD);
    CHECK_OK(MPI_Bcast(&pid, 1, MPI_INT, 1, MPI_COMM_WORLD));
    if (rank == 1)
        raise(SIGSTOP);
    if (!rank) {
        await_stop(pid);
        fill(out, INTS, 5);
        CHECK_OK(MPI_Put(out, INTS, MPI_INT, 1, 0, INTS, MPI_INT, win));
        CHECK_OK(MPI_Win_flush(1, win));
        CHECK_OK(MPI_Get(spare, INTS, MPI_INT, 1, 0, INTS, MPI_INT, win));
        CHECK_OK(MPI_Win_flush(1, win));
        check_filled(spare, INTS, 5);
        CHECK(state_of(pid) == 'T' && !kill(pid, SIGCONT));
    }
    meet(MPI_COMM_WORLD);
    if (rank == 1)
        check_filled(in, INTS, 5);
}

int main(int argc, char **argv)
{
    MPI_Win win;
    start_on_fabric(&argc, &argv);
    rank = rank_in(MPI_COMM_WORLD);
    next = (rank + 1) % 3;
    previous = (rank + 2) % 3;
    CHECK((out = calloc(INTS, sizeof *out)) && (in = calloc(INTS, sizeof *in)) && (spare = calloc(INTS, sizeof *in)));
    if (!strcmp(argv[1], "stream")) {
        send_through_fences();
        CHECK(rank || reading(&meters, "fabric_fences"));
        return finish();
    }
    CHECK_OK(MPI_Win_create(in, INTS * sizeof *in, sizeof *in, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, win));
    if (!strcmp(argv[1], "window"))
        put_through_fences(win);
    else if (!strcmp(argv[1], "dead"))
        lose_an_origin(win);
    else
        reach_a_stopped_target(win);
    CHECK_EQUAL(MPI_Win_unlock_all(win), strcmp(argv[1], "dead") ? MPI_SUCCESS : MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_Win_free(&win));
    return finish();
}
