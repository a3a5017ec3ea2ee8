/* Making communicators with a dead member returns at every survivor, and those without one are unharmed. */
// RUN: -n 6 --on-failure continue -- dup => 5
// RUN: -n 6 --on-failure continue -- split => 5
// RUN: -n 6 --on-failure continue -- create => 5
// RUN: -n 6 --on-failure continue --virtual-nodes 3 -- dup => 5
// RUN: -n 6 --on-failure continue --virtual-nodes 3 -- split => 5
// RUN: -n 6 --on-failure continue --virtual-nodes 3 -- create => 5
#include <string.h>

#include "tests/support/faults.h"

enum { VICTIM = 3 };

static int make(const char *how, MPI_Comm comm, MPI_Comm *made)
{
    if (!strcmp(how, "dup"))
        return MPI_Comm_dup(comm, made);
    if (!strcmp(how, "split"))
        return MPI_Comm_split(comm, 0, 0, made);
    MPI_Group group;
    CHECK_OK(MPI_Comm_group(comm, &group));
    int error = MPI_Comm_create(comm, group, made);
    CHECK_OK(MPI_Group_free(&group));
    return error;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    return_errors();
    MPI_Comm parity, made;
    int rank = rank_in(MPI_COMM_WORLD);
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &parity));
    meet(MPI_COMM_WORLD);
    die_if(rank == VICTIM);
    /* The first meets the death, and the second knows of it. One that needs nothing from the dead may succeed. */
    for (int i = 0; i < 2; i++) {
        int error = make(argv[1], MPI_COMM_WORLD, &made);
        if (!error) {
            error = MPI_Barrier(made);
            CHECK_OK(MPI_Comm_free(&made));
        }
        CHECK_EQUAL(error, MPIX_ERR_PROC_FAILED);
    }
    if (rank % 2 != VICTIM % 2) {
        CHECK_OK(make(argv[1], parity, &made));
        CHECK_OK(MPI_Barrier(made));
        CHECK_OK(MPI_Comm_free(&made));
    }
    CHECK_OK(MPI_Comm_free(&parity));
    return finish();
}
