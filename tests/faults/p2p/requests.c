/* A death or a revoke ends every kind of request, whether it was started before or after. */
// RUN: -n 2 --on-failure continue -- death => 1
// RUN: -n 2 --on-failure continue --virtual-nodes 2 -- death inter => 1
// RUN: -n 2 --on-failure continue -- revoke inter => 2
// RUN: -n 2 --on-failure continue --virtual-nodes 2 -- revoke => 2
#include <string.h>

#include "tests/support/faults.h"

enum { UNANSWERED, MATCHED, GO };
enum { BYTES = 400000 };
enum kind { SEND, SYNCHRONOUS_SEND, RECEIVE, PARTITIONED_SEND, PARTITIONED_RECEIVE, PERSISTENT_KINDS };

static char data[BYTES];
static MPI_Comm comm;
static int peer, fault;
static MPI_Request persistent[PERSISTENT_KINDS];

static void start_persistent_requests(void)
{
    CHECK_OK(MPI_Send_init(data, BYTES, MPI_BYTE, peer, UNANSWERED, comm, &persistent[SEND]));
    CHECK_OK(MPI_Ssend_init(data, 1, MPI_BYTE, peer, UNANSWERED, comm, &persistent[SYNCHRONOUS_SEND]));
    CHECK_OK(MPI_Recv_init(data, 1, MPI_BYTE, peer, UNANSWERED, comm, &persistent[RECEIVE]));
    CHECK_OK(MPI_Psend_init(data, 2, 1, MPI_BYTE, peer, 0, comm, MPI_INFO_NULL, &persistent[PARTITIONED_SEND]));
    CHECK_OK(MPI_Precv_init(data, 2, 1, MPI_BYTE, peer, 0, comm, MPI_INFO_NULL, &persistent[PARTITIONED_RECEIVE]));
    CHECK_OK(MPI_Startall(PERSISTENT_KINDS, persistent));
    CHECK_OK(MPI_Pready(1, persistent[PARTITIONED_SEND]));
}

static void persistent_requests_fail_in_every_run(void)
{
    for (int run = 0; run < 2; run++) {
        int arrived = 0, error = MPI_SUCCESS;
        if (run)
            CHECK_OK(MPI_Startall(PERSISTENT_KINDS, persistent));
        while (!arrived)
            error = MPI_Parrived(persistent[PARTITIONED_RECEIVE], 0, &arrived);
        CHECK_EQUAL(error, fault);
        for (int kind = 0; kind < PERSISTENT_KINDS; kind++)
            CHECK_EQUAL(MPI_Wait(&persistent[kind], MPI_STATUS_IGNORE), fault);
    }
    for (int kind = 0; kind < PERSISTENT_KINDS; kind++)
        CHECK_OK(MPI_Request_free(&persistent[kind]));
}

static void later_calls_fail(void)
{
    MPI_Request request;
    MPI_Message message;
    int found;
    CHECK_EQUAL(MPI_Bsend(data, 1, MPI_BYTE, peer, UNANSWERED, comm), fault);
    CHECK_OK(MPI_Ibsend(data, BYTES, MPI_BYTE, peer, UNANSWERED, comm, &request));
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), fault);
    CHECK_EQUAL(MPI_Sendrecv_replace(data, BYTES, MPI_BYTE, peer, 0, MPI_PROC_NULL, 0, comm, MPI_STATUS_IGNORE), fault);
    CHECK_EQUAL(MPI_Iprobe(peer, UNANSWERED, comm, &found, MPI_STATUS_IGNORE), fault);
    CHECK_EQUAL(MPI_Improbe(MPI_ANY_SOURCE, UNANSWERED, comm, &found, &message, MPI_STATUS_IGNORE), fault);
    CHECK_EQUAL(MPI_Mprobe(peer, UNANSWERED, comm, &message, MPI_STATUS_IGNORE), fault);
    CHECK_EQUAL(MPI_Send(data, 1, MPI_BYTE, MPI_PROC_NULL, 0, comm), fault == MPIX_ERR_REVOKED ? fault : MPI_SUCCESS);
}

static void a_wait_for_all_leaves_the_healthy_pending(void)
{
    MPI_Request requests[2];
    MPI_Status statuses[2];
    CHECK_OK(MPI_Irecv(data, 1, MPI_BYTE, 0, 0, MPI_COMM_SELF, &requests[0]));
    CHECK_OK(MPI_Irecv(data, 1, MPI_BYTE, peer, UNANSWERED, comm, &requests[1]));
    CHECK_EQUAL(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_ERR_PENDING && statuses[1].MPI_ERROR == fault);
    CHECK_OK(MPI_Send(data, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF));
    CHECK_OK(MPI_Waitall(2, requests, statuses));
}

static void every_variant_reports_pending(MPI_Request request)
{
    MPI_Request pair[2] = {MPI_REQUEST_NULL, request};
    MPI_Status statuses[2];
    int flag, index, count, indices[2];
    CHECK_EQUAL(MPI_Wait(&pair[1], statuses), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK(MPI_Test(&pair[1], &flag, statuses) == MPIX_ERR_PROC_FAILED_PENDING && !flag);
    CHECK(MPI_Request_get_status(request, &flag, statuses) == MPIX_ERR_PROC_FAILED_PENDING && !flag);
    CHECK(MPI_Waitany(2, pair, &index, statuses) == MPIX_ERR_PROC_FAILED_PENDING && index == 1);
    CHECK(MPI_Testany(2, pair, &index, &flag, statuses) == MPIX_ERR_PROC_FAILED_PENDING && index == 1 && !flag);
    CHECK(MPI_Request_get_status_any(2, pair, &index, &flag, statuses) == MPIX_ERR_PROC_FAILED_PENDING && !flag);
    for (int variant = 0; variant < 3; variant++) {
        memset(statuses, 0, sizeof statuses);
        CHECK_EQUAL(variant == 0   ? MPI_Waitall(2, pair, statuses)
                    : variant == 1 ? MPI_Testall(2, pair, &flag, statuses)
                                   : MPI_Request_get_status_all(2, pair, &flag, statuses),
                    MPI_ERR_IN_STATUS);
        CHECK(!flag && !statuses[0].MPI_ERROR && statuses[1].MPI_ERROR == MPIX_ERR_PROC_FAILED_PENDING);
        CHECK_EQUAL(variant == 0   ? MPI_Waitsome(2, pair, &count, indices, statuses)
                    : variant == 1 ? MPI_Testsome(2, pair, &count, indices, statuses)
                                   : MPI_Request_get_status_some(2, pair, &count, indices, statuses),
                    MPI_ERR_IN_STATUS);
        CHECK(count == 1 && indices[0] == 1 && statuses[0].MPI_ERROR == MPIX_ERR_PROC_FAILED_PENDING);
    }
    CHECK(pair[1] == request);
}

static void wildcards_stay_active(void)
{
    MPI_Request requests[2];
    MPI_Status status;
    int flag;
    CHECK_OK(MPI_Recv_init(data, 1, MPI_BYTE, MPI_ANY_SOURCE, UNANSWERED, comm, &requests[0]));
    CHECK_OK(MPI_Start(&requests[0]));
    CHECK_OK(
        MPI_Isendrecv_replace(data, 1, MPI_BYTE, MPI_PROC_NULL, 0, MPI_ANY_SOURCE, UNANSWERED, comm, &requests[1]));
    for (int i = 0; i < 2; i++)
        every_variant_reports_pending(requests[i]);
    CHECK_EQUAL(acknowledge(comm, 1), 1);
    for (int i = 0; i < 2; i++) {
        CHECK(!MPI_Test(&requests[i], &flag, &status) && !flag);
        CHECK_OK(MPI_Cancel(&requests[i]));
        CHECK_OK(MPI_Wait(&requests[i], &status));
        CHECK(!MPI_Test_cancelled(&status, &flag) && flag);
    }
    CHECK_OK(MPI_Request_free(&requests[0]));
}

static void observe(void)
{
    MPI_Request exchange, flush, abandoned;
    MPI_Message message;
    start_persistent_requests();
    CHECK_OK(MPI_Mprobe(peer, MATCHED, comm, &message, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Isendrecv_replace(data, BYTES, MPI_BYTE, peer, UNANSWERED, peer, UNANSWERED, comm, &exchange));
    CHECK_OK(MPI_Issend(data, 1, MPI_BYTE, peer, UNANSWERED, comm, &abandoned));
    CHECK_OK(MPI_Request_free(&abandoned));
    CHECK_OK(MPI_Comm_attach_buffer(comm, MPI_BUFFER_AUTOMATIC, 0));
    CHECK_OK(MPI_Bsend(data, BYTES, MPI_BYTE, peer, UNANSWERED, comm));
    CHECK_OK(MPI_Comm_iflush_buffer(comm, &flush));
    CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, 1, GO, MPI_COMM_WORLD));

    persistent_requests_fail_in_every_run();
    CHECK_EQUAL(MPI_Wait(&exchange, MPI_STATUS_IGNORE), fault);
    CHECK_EQUAL(MPI_Mrecv(data, BYTES, MPI_BYTE, &message, MPI_STATUS_IGNORE), fault);
    CHECK_OK(MPI_Wait(&flush, MPI_STATUS_IGNORE));
    later_calls_fail();
    a_wait_for_all_leaves_the_healthy_pending();
    if (fault == MPIX_ERR_PROC_FAILED)
        wildcards_stay_active();
    CHECK_OK(MPI_Comm_detach_buffer(comm, &(void *){0}, &(int){0}));
}

static void cause_fault(void)
{
    MPI_Request send, partitioned;
    CHECK_OK(MPI_Psend_init(data, 2, 1, MPI_BYTE, peer, 0, comm, MPI_INFO_NULL, &partitioned));
    CHECK_OK(MPI_Isend(data, BYTES, MPI_BYTE, peer, MATCHED, comm, &send));
    CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, 0, GO, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    die_if(fault == MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPIX_Comm_revoke(comm));
    CHECK_EQUAL(MPI_Wait(&send, MPI_STATUS_IGNORE), fault);
    CHECK_OK(MPI_Request_free(&partitioned));
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    return_errors();
    int rank = rank_in(MPI_COMM_WORLD), inter = argc > 2;
    fault = strcmp(argv[1], "death") ? MPIX_ERR_REVOKED : MPIX_ERR_PROC_FAILED;
    peer = inter ? 0 : !rank;
    CHECK_OK(inter ? MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, !rank, 9, &comm)
                   : MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    (rank ? cause_fault : observe)();
    meet(MPI_COMM_WORLD);
    CHECK_OK(MPI_Comm_free(&comm));
    return finish();
}
