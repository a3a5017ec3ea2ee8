/* Agree and shrink give every survivor the same result, blocking or not. */
// RUN: -n 7 --on-failure continue => 3
// RUN: -n 7 --on-failure continue --virtual-nodes 3 => 3
// RUN: -n 7 --on-failure continue --virtual-nodes 7 => 3
#include "tests/support/faults.h"

static MPI_Comm world;
static int rank;
static unsigned long long alive;

/* Each rank clears its own bit, so the flag shows who contributed. */
static void check_agree(MPI_Comm comm, int expected_error)
{
    int flag = ~(int)RANK(rank);
    CHECK_EQUAL(MPIX_Comm_agree(comm, &flag), expected_error);
    CHECK_EQUAL(flag, ~(int)alive);
}

static void check_shrunk(MPI_Comm shrunk)
{
    unsigned long long mine = RANK(rank), all;
    CHECK_EQUAL(members_of(shrunk), alive);
    CHECK_EQUAL(failed_in(shrunk), 0);
    CHECK_OK(MPI_Allreduce(&mine, &all, 1, MPI_UNSIGNED_LONG_LONG, MPI_SUM, shrunk));
    CHECK_EQUAL(all, alive);
    check_agree(shrunk, MPI_SUCCESS);
    CHECK_OK(MPI_Comm_free(&shrunk));
}

static void check_shrink(MPI_Comm comm)
{
    MPI_Comm shrunk;
    CHECK_OK(MPIX_Comm_shrink(comm, &shrunk));
    check_shrunk(shrunk);
}

static void lose(int victim)
{
    meet(world);
    die_if(rank == victim);
    alive &= ~RANK(victim);
}

static void one_unacknowledged_death_is_an_error_for_all(void)
{
    lose(0);
    check_agree(world, MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(failed_in(world), RANK(0));
    if (rank != 5)
        acknowledge(world, 1);
    check_agree(world, MPIX_ERR_PROC_FAILED);
    acknowledge(world, 1);
    check_agree(world, MPI_SUCCESS);
    check_shrink(world);
}

/* The others have contributed, and wait, when the victim dies. */
static void a_death_ends_nonblocking_calls(int victim)
{
    MPI_Request requests[2];
    MPI_Comm shrunk;
    int flag = ~(int)RANK(rank), done;
    if (rank == victim) {
        for (int others = __builtin_popcountll(alive) - 1; others; others--)
            CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, world, MPI_STATUS_IGNORE));
        die_if(1);
    }
    CHECK_OK(MPIX_Comm_iagree(world, &flag, &requests[0]));
    CHECK_OK(MPIX_Comm_ishrink(world, &shrunk, &requests[1]));
    CHECK_OK(MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE));
    CHECK(!done);
    CHECK_OK(MPI_Send(NULL, 0, MPI_INT, victim, 0, world));
    alive &= ~RANK(victim);
    CHECK_OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
    CHECK_EQUAL(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(flag, ~(int)alive);
    check_shrunk(shrunk);
}

static void many_are_in_flight_on_two_communicators(MPI_Comm other)
{
    enum { COUNT = 40 };
    MPI_Request requests[2 * COUNT];
    int flags[2 * COUNT];
    acknowledge(world, 64);
    acknowledge(other, 64);
    /* Odd ranks start on one communicator, even ranks on the other. */
    for (int k = 0; k < 2 * COUNT; k++) {
        int i = (k + rank % 2 * COUNT) % (2 * COUNT);
        flags[i] = i << 8 | (0xff & ~(int)RANK(rank));
        CHECK_OK(MPI_Comm_iagree(i < COUNT ? world : other, &flags[i], &requests[i]));
    }
    CHECK_OK(MPI_Waitall(2 * COUNT, requests, MPI_STATUSES_IGNORE));
    for (int i = 0; i < 2 * COUNT; i++)
        CHECK_EQUAL(flags[i], i << 8 | (0xff & ~(int)alive));
}

static void both_work_on_a_revoked_communicator(MPI_Comm comm)
{
    if (rank == 2)
        CHECK_OK(MPIX_Comm_revoke(comm));
    check_agree(comm, MPI_SUCCESS);
    lose(6);
    check_shrink(comm);
    check_agree(comm, MPIX_ERR_PROC_FAILED);
}

/* Its flag counts at every survivor or at none. */
static void a_rank_dies_having_contributed(int victim)
{
    MPI_Request request;
    MPI_Comm shrunk;
    int flag = ~(int)RANK(rank);
    meet(world);
    acknowledge(world, __builtin_popcountll(members_of(world) & ~alive));
    CHECK_OK(MPIX_Comm_iagree(world, &flag, &request));
    die_if(rank == victim);
    int mine[2] = {MPI_Wait(&request, MPI_STATUS_IGNORE)}, most[2];
    mine[1] = flag;
    CHECK_EQUAL(flag, mine[0] ? ~(int)(alive & ~RANK(victim)) : ~(int)alive);
    alive &= ~RANK(victim);
    CHECK_OK(MPIX_Comm_shrink(world, &shrunk));
    CHECK_OK(MPI_Allreduce(mine, most, 2, MPI_INT, MPI_MAX, shrunk));
    CHECK(mine[0] == most[0] && mine[1] == most[1]);
    check_shrunk(shrunk);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    MPI_Comm copy;
    world = MPI_COMM_WORLD;
    rank = rank_in(world);
    alive = members_of(world);
    CHECK_OK(MPI_Comm_dup(world, &copy));
    check_agree(world, MPI_SUCCESS);
    check_shrink(world);
    one_unacknowledged_death_is_an_error_for_all();
    a_death_ends_nonblocking_calls(3);
    many_are_in_flight_on_two_communicators(copy);
    both_work_on_a_revoked_communicator(copy);
    a_rank_dies_having_contributed(1);
    CHECK_OK(MPI_Comm_free(&copy));
    return finish();
}
