/* Operations that move nothing still mean something: empty partitions are signals, and MPI_PROC_NULL sees a revoke. */
// RUN: -n 1 -- partitions
// RUN: -n 1 -- revoked
#include <string.h>

#include "tests/support/check.h"

static int has_arrived(MPI_Request receive, int partition)
{
    int arrived;
    CHECK_OK(MPI_Parrived(receive, partition, &arrived));
    return arrived;
}

static void signal_by_partitions(int sent, int received)
{
    MPI_Request pair[2];
    CHECK_OK(MPI_Psend_init(NULL, sent, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &pair[0]));
    CHECK_OK(MPI_Precv_init(NULL, received, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_INFO_NULL, &pair[1]));
    for (int run = 0; run < 2; run++) {
        CHECK_OK(MPI_Startall(2, pair));
        for (int ready = 0; ready <= sent; ready++) {
            if (ready)
                CHECK_OK(MPI_Pready(ready - 1, pair[0]));
            int due = ready * received / sent;
            for (int i = 0; i < due; i++)
                while (!has_arrived(pair[1], i))
                    continue;
            for (int i = due; i < received; i++)
                CHECK(!has_arrived(pair[1], i));
        }
        CHECK_OK(MPI_Waitall(2, pair, MPI_STATUSES_IGNORE));
    }
    CHECK(!MPI_Request_free(&pair[0]) && !MPI_Request_free(&pair[1]));
}

static void talk_to_no_one(MPI_Comm comm, int expected)
{
    const int none = MPI_PROC_NULL;
    MPI_Request requests[8];
    int found, x = 0, y = 0;
    CHECK_EQUAL(MPI_Send(&x, 1, MPI_INT, none, 0, comm), expected);
    CHECK_EQUAL(MPI_Ssend(&x, 1, MPI_INT, none, 0, comm), expected);
    CHECK_EQUAL(MPI_Bsend(&x, 1, MPI_INT, none, 0, comm), expected);
    CHECK_EQUAL(MPI_Recv(&y, 1, MPI_INT, none, 0, comm, MPI_STATUS_IGNORE), expected);
    CHECK_EQUAL(MPI_Sendrecv_replace(&y, 1, MPI_INT, none, 0, none, 0, comm, MPI_STATUS_IGNORE), expected);
    CHECK_EQUAL(MPI_Iprobe(none, 0, comm, &found, MPI_STATUS_IGNORE), expected);
    CHECK_EQUAL(found, expected == MPI_SUCCESS);
    CHECK_OK(MPI_Send_init(&x, 1, MPI_INT, none, 0, comm, &requests[0]));
    CHECK_OK(MPI_Recv_init(&y, 1, MPI_INT, none, 0, comm, &requests[1]));
    CHECK_OK(MPI_Psend_init(&x, 1, 1, MPI_INT, none, 0, comm, MPI_INFO_NULL, &requests[2]));
    CHECK_OK(MPI_Precv_init(&y, 1, 1, MPI_INT, none, 0, comm, MPI_INFO_NULL, &requests[3]));
    CHECK_OK(MPI_Startall(4, requests));
    CHECK_OK(MPI_Pready(0, requests[2]));
    CHECK_OK(MPI_Isend(&x, 1, MPI_INT, none, 0, comm, &requests[4]));
    CHECK_OK(MPI_Ibsend(&x, 1, MPI_INT, none, 0, comm, &requests[5]));
    CHECK_OK(MPI_Irecv(&y, 1, MPI_INT, none, 0, comm, &requests[6]));
    CHECK_OK(MPI_Isendrecv(&x, 1, MPI_INT, none, 0, &y, 1, MPI_INT, none, 0, comm, &requests[7]));
    for (int i = 0; i < 8; i++)
        CHECK_EQUAL(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), expected);
    for (int i = 0; i < 4; i++)
        CHECK_OK(MPI_Request_free(&requests[i]));
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    return_errors();
    if (!strcmp(argv[1], "partitions")) {
        signal_by_partitions(3, 3);
        signal_by_partitions(6, 4);
        signal_by_partitions(1, 5);
        return finish();
    }
    MPI_Comm comm;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    talk_to_no_one(comm, MPI_SUCCESS);
    CHECK_OK(MPIX_Comm_revoke(comm));
    talk_to_no_one(comm, MPIX_ERR_REVOKED);
    CHECK_OK(MPI_Comm_free(&comm));
    return finish();
}
