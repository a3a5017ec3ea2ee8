/* The list of failures only grows, and each communicator has its own list and its own acknowledgements. */
// RUN: -n 6 --on-failure continue => 3
// RUN: -n 6 --with-ft ulfm --virtual-nodes 3 => 3
#include "tests/support/faults.h"

static const int victims[] = {4, 1, 3};

static void check_list(MPI_Group group, int count)
{
    int size;
    CHECK_OK(MPI_Group_size(group, &size));
    CHECK_EQUAL(size, count);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(world_rank_of(group, i), victims[i]);
    CHECK_OK(MPI_Group_free(&group));
}

static void check_failed(MPI_Comm comm, int failed, int acknowledged)
{
    MPI_Group group;
    CHECK_OK(MPI_Comm_get_failed(comm, &group));
    check_list(group, failed);
    CHECK_OK(MPIX_Comm_failure_get_acked(comm, &group));
    check_list(group, acknowledged);
    CHECK_EQUAL(acknowledge(comm, 0), acknowledged);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    MPI_Comm world = MPI_COMM_WORLD, copy, parity;
    int rank = rank_in(world), total;
    CHECK_OK(MPI_Comm_dup(world, &copy));
    CHECK_OK(MPI_Comm_split(world, rank % 2, 0, &parity));
    CHECK_EQUAL(acknowledge(world, 5), 0);
    for (int dead = 0; dead < 3; dead++) {
        check_failed(world, dead, 0);
        meet(world);
        die_if(rank == victims[dead]);
        await_failures(world, RANK(victims[dead]));
    }
    CHECK_EQUAL(acknowledge(world, 2), 2);
    CHECK_EQUAL(acknowledge(world, 1), 2);
    check_failed(world, 3, 2);
    CHECK_EQUAL(acknowledge(world, 100), 3);
    CHECK_EQUAL(MPIX_Comm_ack_failed(world, -1, &total), MPI_ERR_ARG);

    check_failed(copy, 3, 0);
    CHECK_OK(MPIX_Comm_failure_ack(copy));
    check_failed(copy, 3, 3);
    CHECK_EQUAL(failed_in(parity), rank % 2 ? RANK(1) | RANK(3) : RANK(4));
    CHECK_EQUAL(failed_in(MPI_COMM_SELF), 0);
    CHECK_OK(MPI_Comm_free(&copy));
    CHECK_OK(MPI_Comm_free(&parity));
    CHECK(copy == MPI_COMM_NULL && parity == MPI_COMM_NULL);
    return finish();
}
