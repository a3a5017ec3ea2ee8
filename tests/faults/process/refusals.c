// RUN: -n 4 --virtual-nodes 2 --on-failure continue --max-restarts 1 => 3
/* The deaths around ports and names, and the repairs that are refused. */
#include <string.h>

#include "tests/support/faults.h"

static void outlive_a_server(void)
{
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm inter;
    int rank = rank_in(MPI_COMM_WORLD);
    if (rank == 3) {
        CHECK_OK(MPI_Open_port(MPI_INFO_NULL, port));
        CHECK_OK(MPI_Publish_name("server", MPI_INFO_NULL, port));
    }
    meet(MPI_COMM_WORLD);
    die_if(rank == 3);
    CHECK_OK(MPI_Lookup_name("server", MPI_INFO_NULL, port));
    CHECK_EQUAL(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &inter), MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter), MPIX_ERR_PROC_FAILED);
    meet(MPI_COMM_WORLD);
    if (!rank)
        CHECK_OK(MPI_Publish_name("server", MPI_INFO_NULL, "its successor"));
}

int main(void)
{
    MPI_Comm comm, again;
    CHECK_OK(MPI_Init(NULL, NULL));
    return_errors();
    CHECK_OK(MPIX_Comm_rejoin(&comm));
    if (comm == MPI_COMM_NULL) {
        /* With no one dead it is a duplicate, and does not count. */
        CHECK_OK(MPIX_Comm_repair(MPI_COMM_WORLD, &comm));
        CHECK_OK(MPI_Comm_free(&comm));
        outlive_a_server();
        CHECK_OK(MPIX_Comm_repair(MPI_COMM_WORLD, &comm));
        CHECK_EQUAL(rank_in(comm), rank_in(MPI_COMM_WORLD));
        CHECK_EQUAL(MPIX_Comm_repair(MPI_COMM_WORLD, &again), MPI_ERR_SPAWN);
    } else {
        CHECK(size_of(MPI_COMM_WORLD) == 1 && rank_in(comm) == 3);
        CHECK_OK(MPI_Comm_get_parent(&again));
        CHECK(again == MPI_COMM_NULL);
    }
    CHECK_EQUAL(size_of(comm), 4);
    meet(comm);
    die_if(rank_in(comm) == 1);
    /* Past the limit, a program can still shrink. */
    CHECK_EQUAL(MPIX_Comm_repair(comm, &again), MPI_ERR_SPAWN);
    CHECK(again == MPI_COMM_NULL);
    CHECK_OK(MPIX_Comm_shrink(comm, &again));
    CHECK_EQUAL(size_of(again), 3);
    CHECK_OK(MPI_Barrier(again));
    CHECK_OK(MPI_Comm_free(&again));
    CHECK_OK(MPI_Comm_free(&comm));
    return finish();
}
