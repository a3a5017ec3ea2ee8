/* Collectives that the victim finished succeed at a rank that starts them only after another has given up. A persistent
 * run that the giver-up never started fails there instead of waiting. */
// RUN: -n 3 --on-failure continue => 2
// RUN: -n 3 --virtual-nodes 3 --on-failure continue => 2
#include <signal.h>

#include "tests/support/check.h"

enum { VICTIM, EARLY, LATE, RUNS = 3 };

static void take_part(MPI_Comm comm, MPI_Request requests[2], int values[2])
{
    for (int run = 0; run < RUNS; run++) {
        for (int i = 0; i < 2; i++)
            values[i] = rank_in(comm) == VICTIM ? 10 * run + i : -1;
        CHECK_OK(MPI_Startall(2, requests));
        CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
        CHECK_EQUAL(values[0], 10 * run);
        CHECK_EQUAL(values[1], 10 * run + 1);
    }
    CHECK_OK(MPI_Request_free(&requests[0]));
    CHECK_OK(MPI_Request_free(&requests[1]));
    int value = rank_in(comm) == VICTIM ? 7 : -1;
    CHECK_OK(MPI_Bcast(&value, 1, MPI_INT, VICTIM, comm));
    CHECK_EQUAL(value, 7);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    MPI_Comm comm;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    int rank = rank_in(comm), values[3] = {0};
    MPI_Request requests[3];
    for (int i = 0; i < 3; i++)
        CHECK_OK(MPI_Bcast_init(&values[i], 1, MPI_INT, i < 2 ? VICTIM : EARLY, comm, MPI_INFO_NULL, &requests[i]));
    if (rank != LATE)
        take_part(comm, requests, values);
    if (rank == VICTIM)
        raise(SIGKILL);
    if (rank == EARLY)
        CHECK_EQUAL(MPI_Bcast(values, 1, MPI_INT, VICTIM, comm), MPIX_ERR_PROC_FAILED);
    /* The decision follows the notice through the daemons. */
    CHECK_EQUAL(MPIX_Comm_agree(MPI_COMM_WORLD, &(int){0}), MPIX_ERR_PROC_FAILED);
    if (rank == LATE) {
        take_part(comm, requests, values);
        CHECK_OK(MPI_Start(&requests[2]));
        CHECK_EQUAL(MPI_Wait(&requests[2], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    }
    CHECK_OK(MPI_Request_free(&requests[2]));
    CHECK_OK(MPI_Comm_free(&comm));
    return finish();
}
