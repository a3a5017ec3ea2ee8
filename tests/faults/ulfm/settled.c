/* Some ranks have an agreement's result and go away to compute, while a revoke or a death stops the others short. */
// RUN: -n 5 --on-failure continue => 4
// RUN: -n 7 --virtual-nodes 4 --on-failure continue => 6
// RUN: -n 3 --virtual-nodes 3 -- spare
#include "tests/support/faults.h"
#include "tests/support/meeting.h"

enum { ROUNDS = 150, GROUPS = 12 };

static int rank, size;

static void agree_on_all_bits(MPI_Comm comm, int round)
{
    int flag = ~(1 << rank) ^ round << 8;
    CHECK_OK(MPIX_Comm_agree(comm, &flag));
    CHECK_EQUAL(flag, ~((1 << size) - 1) ^ round << 8);
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    return_errors();
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    atomic_long *arrivals = share_counter();
    for (int round = 1; round <= ROUNDS; round++) {
        /* There are more groups than a mailbox keeps results for. */
        MPI_Comm comm;
        CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, 0, (rank * (round % GROUPS / size + 1) + round) % size, &comm));
        for (int again = round % 3; again--;)
            agree_on_all_bits(comm, again);
        agree_on_all_bits(comm, round);
        if (rank == round % size)
            CHECK_OK(MPIX_Comm_revoke(comm));
        CHECK_OK(MPI_Comm_free(&comm));
        ++*arrivals;
        await_count(arrivals, (long)round * size);
    }
    agree_on_all_bits(MPI_COMM_WORLD, 0);
    ++*arrivals;
    die_if(argc == 1 && !rank);
    await_count(arrivals, (long)(ROUNDS + 1) * size);
    return finish();
}
