// RUN: HOLDFAST_NETWORK=ucx -n 3 --virtual-nodes 3 --on-failure continue -- whole => 3
// RUN: HOLDFAST_NETWORK=ucx -n 3 --virtual-nodes 3 --on-failure continue -- killed => 2
// RUN: HOLDFAST_NETWORK=ucx -n 3 --virtual-nodes 3 --on-failure continue -- frozen => 2
// RUN: HOLDFAST_NETWORK=ucx -n 3 --virtual-nodes 3 --on-failure continue -- revoked => 3
// RUN: HOLDFAST_NETWORK=ucx -n 3 --virtual-nodes 3 --on-failure continue -- thawed => 3
// RUN: HOLDFAST_NETWORK=ofi HOLDFAST_RDMA=yes -n 3 --virtual-nodes 3 --on-failure continue -- whole => 3
// RUN: HOLDFAST_NETWORK=ofi HOLDFAST_RDMA=yes -n 3 --virtual-nodes 3 --on-failure continue -- killed => 2
// RUN: HOLDFAST_NETWORK=ofi HOLDFAST_RDMA=yes -n 3 --virtual-nodes 3 --on-failure continue -- frozen => 2
// RUN: HOLDFAST_NETWORK=ofi HOLDFAST_RDMA=yes -n 3 --virtual-nodes 3 --on-failure continue -- revoked => 3
// RUN: HOLDFAST_NETWORK=ofi HOLDFAST_RDMA=yes -n 3 --virtual-nodes 3 --on-failure continue -- thawed => 3
/* Messages over a fabric: whole, and cut in mid-transfer. `make check-ucx check-ofi` runs all the other tests so. */
#include "tests/faults/transport/fabric.h"

enum { RANKS = 3, VICTIM = 1, LONG_INTS = 4 << 20, SHORT_MESSAGES = 500, CANARY = 0xc5 };

static int rank, has_canary, *out, *in;

static void check_ints(int from, int count, int round)
{
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(in[i], from + i + round);
}

static int exchange(int peer, int count, int round)
{
    for (int i = 0; i < count; i++)
        out[i] = rank + i + round;
    int error =
        MPI_Sendrecv(out, count, MPI_INT, peer, 0, in, count, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!error)
        check_ints(peer, count, round);
    return error;
}

/* UCX does puts only on a card. */
static int has_rdma(void)
{
    return !strcmp(getenv("HOLDFAST_NETWORK"), "ofi") || !access("/dev/infiniband", F_OK);
}

static void check_long_message_is_not_copied(void)
{
    unsigned long long copied = copied_bytes(), put = reading(&meters, "rdma_bytes");
    CHECK_OK(exchange(!rank, LONG_INTS, 0));
    CHECK_EQUAL(reading(&meters, "rdma_bytes") - put, LONG_INTS * sizeof(int));
    CHECK(copied_bytes() - copied < 4096);
}

/* Each rank fills the buffer of its failed receive with this, and looks at it when all traffic has ended. */
static void plant_canary(void)
{
    memset(in, CANARY, LONG_INTS * sizeof *in);
    has_canary = 1;
}

static void check_canary(void)
{
    for (size_t i = 0; has_canary && i < LONG_INTS * sizeof *in; i++)
        CHECK_EQUAL(((unsigned char *)in)[i], CANARY);
}

/* The sender stops in the middle of its put. Its receiver's request ends by a revoke, and then the sender goes on. */
static void thaw(void)
{
    MPI_Request request;
    int pid = getpid();
    if (rank == VICTIM) {
        memset(out, 1, LONG_INTS * sizeof *out);
        CHECK_OK(MPI_Send(&pid, 1, MPI_INT, 0, 1, MPI_COMM_WORLD));
        int error = MPI_Send(out, LONG_INTS, MPI_INT, 0, 0, MPI_COMM_WORLD);
        CHECK(!error || error == MPIX_ERR_REVOKED);
    }
    if (rank)
        return;
    memset(in, 0, LONG_INTS * sizeof *in);
    CHECK_OK(MPI_Recv(&pid, 1, MPI_INT, VICTIM, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Irecv(in, LONG_INTS, MPI_INT, VICTIM, 0, MPI_COMM_WORLD, &request));
    for (int done = 0; !done && !*(volatile int *)in;)
        CHECK_OK(MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE));
    CHECK(!kill(pid, SIGSTOP));
    await_stop(pid);
    CHECK_OK(MPIX_Comm_revoke(MPI_COMM_WORLD));
    int error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    plant_canary();
    CHECK(!error || (error == MPIX_ERR_REVOKED && reading(&meters, "fabric_fences") >= (unsigned)has_rdma()));
    CHECK(!kill(pid, SIGCONT));
}

/* The sender finalizes at once, and all that it sent must still arrive. */
static void send_and_leave(void)
{
    for (int i = 0; rank == VICTIM && i < SHORT_MESSAGES; i++)
        CHECK_OK(MPI_Send(&i, 1, MPI_INT, 0, i, MPI_COMM_WORLD));
    for (int i = 0; !rank && i < SHORT_MESSAGES; i++) {
        CHECK_OK(MPI_Recv(in, 1, MPI_INT, VICTIM, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK_EQUAL(in[0], i);
    }
}

static void exchange_until(int expected)
{
    int error, round = 0;
    while (!(error = exchange(!rank, LONG_INTS, round++)))
        continue;
    plant_canary();
    CHECK_EQUAL(error, expected);
}

/* The victim stops with a send and a receive under way, and rank 2 kills it once both are stuck. */
static void freeze(void)
{
    MPI_Request requests[2];
    int pid = getpid();
    if (rank == 2) {
        CHECK_OK(MPI_Recv(&pid, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK(!kill(pid, SIGKILL));
        return;
    }
    CHECK_OK(MPI_Irecv(in, LONG_INTS, MPI_INT, !rank, 0, MPI_COMM_WORLD, &requests[0]));
    CHECK_OK(MPI_Isend(out, LONG_INTS, MPI_INT, !rank, 0, MPI_COMM_WORLD, &requests[1]));
    if (rank == VICTIM) {
        CHECK_OK(MPI_Ssend(&pid, 1, MPI_INT, 0, 1, MPI_COMM_WORLD));
        for (;;)
            raise(SIGSTOP);
    }
    CHECK_OK(MPI_Recv(&pid, 1, MPI_INT, VICTIM, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Send(&pid, 1, MPI_INT, 2, 1, MPI_COMM_WORLD));
    for (int i = 0; i < 2; i++) {
        int error = MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK(!error || error == MPIX_ERR_PROC_FAILED);
    }
    plant_canary();
    CHECK_EQUAL(MPI_Send(out, LONG_INTS, MPI_INT, VICTIM, 2, MPI_COMM_WORLD), MPIX_ERR_PROC_FAILED);
}

int main(int argc, char **argv)
{
    start_on_fabric(&argc, &argv);
    rank = rank_in(MPI_COMM_WORLD);
    CHECK((out = calloc(LONG_INTS, sizeof *out)) && (in = calloc(LONG_INTS, sizeof *in)));
    if (!strcmp(argv[1], "whole")) {
        for (int count = 1; rank < 2 && count <= LONG_INTS; count *= 4)
            CHECK_OK(exchange(!rank, count, count));
        if (rank < 2 && has_rdma())
            check_long_message_is_not_copied();
        send_and_leave();
        return finish();
    }
    if (!strcmp(argv[1], "frozen")) {
        freeze();
    } else if (!strcmp(argv[1], "thawed")) {
        thaw();
    } else if (!strcmp(argv[1], "killed")) {
        if (rank == VICTIM)
            die_after_us(30000);
        if (rank < 2)
            exchange_until(MPIX_ERR_PROC_FAILED);
    } else if (rank < 2) {
        if (!rank)
            CHECK_OK(MPI_Send(out, 1, MPI_INT, 2, 0, MPI_COMM_WORLD));
        exchange_until(MPIX_ERR_REVOKED);
    } else {
        CHECK_OK(MPI_Recv(in, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPIX_Comm_revoke(MPI_COMM_WORLD));
    }
    MPI_Comm survivors;
    CHECK_OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors));
    move_all_to_fabric(survivors);
    check_canary();
    for (int i = 0; i < LONG_INTS; i++)
        out[i] = i;
    CHECK_OK(MPI_Allreduce(out, in, LONG_INTS, MPI_INT, MPI_MAX, survivors));
    check_ints(0, LONG_INTS, 0);
    return finish();
}
