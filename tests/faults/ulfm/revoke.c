/* A revoke ends every pending and later non-local call on its communicator, everywhere, and touches no other. */
// RUN: -n 5 --on-failure continue => 4
// RUN: -n 5 --on-failure continue --virtual-nodes 3 => 4
#include "tests/support/faults.h"

enum { NEVER_MATCHED = 1, LARGE = 4 << 20 };

static char large[LARGE];
static int rank;

static MPI_Comm new_copy(void)
{
    MPI_Comm copy;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &copy));
    meet(MPI_COMM_WORLD);
    return copy;
}

static int is_revoked(MPI_Comm comm)
{
    int revoked;
    CHECK_OK(MPIX_Comm_is_revoked(comm, &revoked));
    return revoked;
}

/* A different call at each rank, none of which can complete. */
static int block_on(MPI_Comm comm)
{
    switch (rank) {
    case 1:
        return MPI_Recv(large, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    case 2:
        return MPI_Ssend(large, LARGE, MPI_BYTE, 3, NEVER_MATCHED, comm);
    case 3:
        return MPI_Probe(0, 0, comm, MPI_STATUS_IGNORE);
    default:
        return MPI_Barrier(comm);
    }
}

static void pending_calls_end(MPI_Comm comm)
{
    MPI_Request requests[2];
    CHECK_OK(MPI_Irecv(large, 0, MPI_BYTE, 0, 0, comm, &requests[0]));
    CHECK_OK(MPI_Issend(large, 0, MPI_BYTE, 0, NEVER_MATCHED, comm, &requests[1]));
    CHECK(!is_revoked(comm));
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    if (rank)
        CHECK_EQUAL(block_on(comm), MPIX_ERR_REVOKED);
    else
        CHECK_OK(MPIX_Comm_revoke(comm));
    CHECK(is_revoked(comm));
    for (int i = 0; i < 2; i++)
        CHECK_EQUAL(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
}

static void later_calls_end(MPI_Comm comm)
{
    MPI_Request request;
    MPI_Comm made;
    CHECK_EQUAL(block_on(comm), MPIX_ERR_REVOKED);
    CHECK_EQUAL(MPI_Send(large, 1, MPI_BYTE, 0, 0, comm), MPIX_ERR_REVOKED);
    CHECK_EQUAL(MPI_Bcast(large, 1, MPI_BYTE, 0, comm), MPIX_ERR_REVOKED);
    CHECK_EQUAL(MPI_Comm_dup(comm, &made), MPIX_ERR_REVOKED);
    CHECK_EQUAL(MPI_Comm_split(comm, 0, 0, &made), MPIX_ERR_REVOKED);
    CHECK_OK(MPI_Isend(large, 1, MPI_BYTE, 0, 0, comm, &request));
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    CHECK_OK(MPIX_Comm_revoke(comm));
    CHECK_EQUAL(members_of(comm), members_of(MPI_COMM_WORLD));
    CHECK_OK(MPI_Comm_free(&comm));
}

/* The revoke may reach a rank that has yet to make the communicator, and comes from one that has freed it. */
static void a_revoke_may_come_early(void)
{
    for (int i = 0; i < 30; i++) {
        MPI_Comm comm;
        CHECK_OK(MPIX_Comm_shrink(MPI_COMM_WORLD, &comm));
        if (rank == i % size_of(comm))
            CHECK_OK(MPI_Comm_revoke(comm));
        else
            CHECK_EQUAL(MPI_Recv(large, 1, MPI_BYTE, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
        CHECK_OK(MPI_Comm_free(&comm));
    }
}

static void a_revoke_outlives_its_caller(MPI_Comm comm)
{
    if (rank == 4)
        CHECK_OK(MPIX_Comm_revoke(comm));
    die_if(rank == 4);
    CHECK_EQUAL(MPI_Recv(large, 1, MPI_BYTE, (rank + 1) % 4, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    CHECK_OK(MPI_Comm_free(&comm));
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    rank = rank_in(MPI_COMM_WORLD);
    MPI_Comm comm = new_copy();
    pending_calls_end(comm);
    later_calls_end(comm);
    a_revoke_may_come_early();
    a_revoke_outlives_its_caller(new_copy());
    CHECK(!is_revoked(MPI_COMM_WORLD));
    return finish();
}
