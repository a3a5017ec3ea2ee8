// RUN: -n 4 --virtual-nodes 4 --on-failure continue => 4
// RUN: -n 4 --on-failure continue => 4
/* Replaces a rank by shrink, spawn and merge, ten times. Later victims are themselves replacements. */
#include <string.h>

#include "tests/support/faults.h"

enum { ROUNDS = 10, RANKS = 4 };

struct handover {
    int round, rank;
    char node[MPI_MAX_PROCESSOR_NAME];
};

static MPI_Comm merge(MPI_Comm inter, int high, int rank)
{
    MPI_Comm merged, ordered;
    CHECK_OK(MPI_Comm_set_errhandler(inter, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Intercomm_merge(inter, high, &merged));
    CHECK_OK(MPI_Comm_split(merged, 0, rank, &ordered));
    CHECK_OK(MPI_Comm_free(&merged));
    CHECK_OK(MPI_Comm_free(&inter));
    CHECK(rank_in(ordered) == rank && size_of(ordered) == RANKS);
    return ordered;
}

static MPI_Comm lose_and_replace(MPI_Comm comm, int round, const char *program)
{
    struct handover handover = {round, (round * 3) % RANKS, ""};
    int rank = rank_in(comm), length;
    CHECK_OK(MPI_Get_processor_name(handover.node, &length));
    CHECK_OK(MPI_Bcast(handover.node, sizeof handover.node, MPI_CHAR, handover.rank, comm));
    meet(comm);
    die_if(rank == handover.rank);
    MPI_Comm survivors, inter;
    /* With a dead member, root or not, every survivor fails and nothing is started. */
    CHECK_EQUAL(MPI_Comm_spawn(program, NULL, 1, MPI_INFO_NULL, round % 2, comm, &inter, MPI_ERRCODES_IGNORE),
                MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPIX_Comm_shrink(comm, &survivors));
    CHECK_OK(MPI_Comm_spawn(program, NULL, 1, MPI_INFO_NULL, 0, survivors, &inter, MPI_ERRCODES_IGNORE));
    if (!rank_in(survivors))
        CHECK_OK(MPI_Send(&handover, sizeof handover, MPI_BYTE, 0, 0, inter));
    CHECK_OK(MPI_Comm_free(&survivors));
    CHECK_OK(MPI_Comm_disconnect(&comm));
    return merge(inter, 0, rank);
}

int main(int argc, char **argv)
{
    MPI_Comm parent, comm;
    struct handover handover = {.round = -1};
    CHECK_OK(MPI_Init(&argc, &argv));
    return_errors();
    CHECK_OK(MPI_Comm_get_parent(&parent));
    if (parent == MPI_COMM_NULL) {
        CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    } else {
        char node[MPI_MAX_PROCESSOR_NAME];
        CHECK_OK(MPI_Recv(&handover, sizeof handover, MPI_BYTE, 0, 0, parent, MPI_STATUS_IGNORE));
        /* The dead rank's slot was the only free one. */
        CHECK_OK(MPI_Get_processor_name(node, &(int){0}));
        CHECK(!strcmp(node, handover.node));
        comm = merge(parent, 1, handover.rank);
    }
    for (int round = handover.round + 1; round < ROUNDS; round++)
        comm = lose_and_replace(comm, round, argv[0]);
    CHECK_OK(MPI_Barrier(comm));
    CHECK_OK(MPI_Comm_free(&comm));
    return finish();
}
