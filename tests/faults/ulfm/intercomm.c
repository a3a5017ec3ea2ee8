/* Agree, shrink and revoke on an intercommunicator between the even and the odd ranks. */
// RUN: -n 6 --on-failure continue => 4
// RUN: -n 6 --on-failure continue --virtual-nodes 3 => 4
#include "tests/support/faults.h"

static int rank;
static unsigned long long own_side, far_side;

/* The flag is the remote group's, and the error class is the same on both sides. */
static void check_agree(MPI_Comm inter, int expected_error)
{
    int flag = ~(int)RANK(rank);
    CHECK_EQUAL(MPIX_Comm_agree(inter, &flag), expected_error);
    CHECK_EQUAL(flag, ~(int)far_side);
}

static void check_shrink(MPI_Comm inter)
{
    MPI_Comm shrunk, merged;
    MPI_Group remote;
    CHECK_OK(MPIX_Comm_shrink(inter, &shrunk));
    CHECK_OK(MPI_Comm_remote_group(shrunk, &remote));
    CHECK_EQUAL(members_of(shrunk), own_side);
    CHECK_EQUAL(take_ranks(remote, 1), far_side);
    check_agree(shrunk, MPI_SUCCESS);

    MPI_Errhandler inherited;
    CHECK_OK(MPI_Intercomm_merge(shrunk, rank % 2, &merged));
    CHECK_OK(MPI_Comm_get_errhandler(merged, &inherited));
    CHECK(inherited == MPI_ERRORS_RETURN);
    CHECK_OK(MPI_Barrier(merged));
    CHECK_OK(MPI_Comm_free(&merged));
    CHECK_OK(MPI_Comm_free(&shrunk));
}

static void lose(int victim)
{
    meet(MPI_COMM_WORLD);
    die_if(rank == victim);
    own_side &= ~RANK(victim);
    far_side &= ~RANK(victim);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    MPI_Comm side, inter;
    rank = rank_in(MPI_COMM_WORLD);
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &side));
    CHECK_OK(MPI_Intercomm_create(side, 0, MPI_COMM_WORLD, !(rank % 2), 0, &inter));
    own_side = members_of(side);
    far_side = members_of(MPI_COMM_WORLD) & ~own_side;
    check_agree(inter, MPI_SUCCESS);

    lose(0);
    check_agree(inter, MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(failed_in(inter), RANK(0));
    CHECK_EQUAL(acknowledge(inter, 6), 1);
    check_agree(inter, MPI_SUCCESS);
    check_shrink(inter);

    lose(3);
    if (rank == 2)
        CHECK_OK(MPIX_Comm_revoke(inter));
    CHECK_EQUAL(MPI_Recv(NULL, 0, MPI_INT, 2, 0, inter, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    check_shrink(inter);
    check_agree(inter, MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_Comm_free(&inter));
    CHECK_OK(MPI_Comm_free(&side));
    return finish();
}
