/* Nonblocking collectives and long receives go on while their rank makes no call. */
// RUN: -n 4
// RUN: HOLDFAST_SINGLE_COPY=no -n 5 --virtual-nodes 2
#include "tests/support/meeting.h"

enum { LONG = 1 << 20 };

static int rank, size, sent[LONG], received[LONG];
static atomic_long *done;

/* One rank waits for its request only once all the others have completed theirs. */
static void complete(MPI_Request *request, int absent)
{
    static long rounds;
    if (rank == absent)
        await_count(done, rounds * size + size - 1);
    CHECK_OK(MPI_Wait(request, MPI_STATUS_IGNORE));
    ++*done;
    await_count(done, ++rounds * size);
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    done = share_counter();
    for (int absent = 0; absent < size; absent++) {
        MPI_Request request = MPI_REQUEST_NULL;
        for (int count = 1; count <= LONG; count *= 1024) {
            sent[count - 1] = absent + rank;
            CHECK_OK(MPI_Iallreduce(sent, received, count, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request));
            complete(&request, absent);
            CHECK_EQUAL(received[count - 1], absent + size - 1);
        }
        int flag = ~(1 << rank), sender = (absent + 1) % size;
        CHECK_OK(MPIX_Comm_iagree(MPI_COMM_WORLD, &flag, &request));
        complete(&request, absent);
        CHECK_EQUAL(flag, -(1 << size));
        if (rank == absent)
            CHECK_OK(MPI_Irecv(received, LONG, MPI_INT, sender, 0, MPI_COMM_WORLD, &request));
        if (rank == sender)
            CHECK_OK(MPI_Isend(sent, LONG, MPI_INT, absent, 0, MPI_COMM_WORLD, &request));
        complete(&request, absent);
        CHECK(rank != absent || received[LONG - 1] == absent + sender);
    }
    return finish();
}
