/* The hint mpi_error_range: whose death revokes a communicator. Rank 3 dies. */
// RUN: -n 4 --on-failure continue => 3
// RUN: -n 4 --on-failure continue --virtual-nodes 2 => 3
#include "tests/mpi/comm/common.h"
#include "tests/support/faults.h"

static void set_range(MPI_Comm comm, const char *range)
{
    MPI_Info info = info_with("mpi_error_range", range);
    CHECK_OK(MPI_Comm_set_info(comm, info));
    CHECK_OK(MPI_Info_free(&info));
    CHECK(has_hint(comm, "mpi_error_range", range));
}

static MPI_Comm make(int color, const char *range)
{
    MPI_Comm comm;
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, color, 0, &comm));
    set_range(comm, range);
    return comm;
}

/* Waits for a message that its live sender never sends. */
static void expect_revoked(MPI_Comm comm)
{
    CHECK_EQUAL(MPI_Recv(NULL, 0, MPI_INT, (rank_in(comm) + 1) % 3, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    CHECK_OK(MPI_Comm_free(&comm));
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    int victim = rank_in(MPI_COMM_WORLD) == 3;
    MPI_Comm with = make(0, "group"), without = make(victim, "group"), global = make(victim, "global");
    MPI_Comm reset = make(0, "group"), freed = make(0, "group");
    set_range(reset, "operation");
    CHECK_OK(MPI_Comm_free(&freed));
    meet(MPI_COMM_WORLD);
    die_if(victim);
    expect_revoked(with);
    expect_revoked(global);
    check_peers(without, 3, (int[]){0, 1, 2});
    int revoked;
    CHECK_OK(MPIX_Comm_is_revoked(reset, &revoked));
    CHECK(!revoked);
    CHECK_OK(MPI_Barrier(without));
    set_range(reset, "group");
    expect_revoked(reset);
    CHECK_OK(MPI_Comm_free(&without));
    return finish();
}
