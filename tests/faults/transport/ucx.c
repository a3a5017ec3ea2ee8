// RUN: HOLDFAST_NETWORK=ucx -n 3 --virtual-nodes 3 --on-failure continue -- whole => 3
// RUN: HOLDFAST_NETWORK=ucx -n 3 --virtual-nodes 3 --on-failure continue -- killed => 2
// RUN: HOLDFAST_NETWORK=ucx -n 3 --virtual-nodes 3 --on-failure continue -- frozen => 2
// RUN: HOLDFAST_NETWORK=ucx -n 3 --virtual-nodes 3 --on-failure continue -- revoked => 3
/* Streams that have moved to UCX: whole, and cut in mid-transfer. `make check-ucx` runs all the other tests over it. */
#include "tests/mpi/tools/variables.h"
#include "tests/support/faults.h"
#include "tests/support/ucx_leaks.h"

enum { RANKS = 3, VICTIM = 1, LONG_INTS = 4 << 20, SHORT_MESSAGES = 500 };

static int rank, *out, *in;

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

/* Messages of odd lengths go back and forth while the stream moves, so the move may come inside one. */
static void move_to_ucx(int peer)
{
    struct meters meters = start_meters();
    for (int round = 0, here = 0, there = 0; !here || !there; round++) {
        unsigned long long before = reading(&meters, "ucx_bytes_sent");
        CHECK_OK(exchange(peer, 1 + round * 7919 % 100000, round));
        here = reading(&meters, "ucx_bytes_sent") > before;
        CHECK_OK(
            MPI_Sendrecv(&here, 1, MPI_INT, peer, 0, &there, 1, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    }
    CHECK_OK(MPI_T_pvar_session_free(&meters.session));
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
    CHECK_EQUAL(MPI_Send(out, LONG_INTS, MPI_INT, VICTIM, 2, MPI_COMM_WORLD), MPIX_ERR_PROC_FAILED);
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    start_tools();
    return_errors();
    rank = rank_in(MPI_COMM_WORLD);
    CHECK((out = calloc(LONG_INTS, sizeof *out)) && (in = calloc(LONG_INTS, sizeof *in)));
    for (int peer = 0; peer < RANKS; peer++)
        if (peer != rank)
            move_to_ucx(peer);
    meet(MPI_COMM_WORLD);
    if (!strcmp(argv[1], "whole")) {
        for (int count = 1; rank < 2 && count <= LONG_INTS; count *= 4)
            CHECK_OK(exchange(!rank, count, count));
        send_and_leave();
        return finish();
    }
    if (!strcmp(argv[1], "frozen")) {
        freeze();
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
    for (int i = 0; i < LONG_INTS; i++)
        out[i] = i;
    CHECK_OK(MPI_Allreduce(out, in, LONG_INTS, MPI_INT, MPI_MAX, survivors));
    check_ints(0, LONG_INTS, 0);
    return finish();
}
