/* What a death does to point-to-point calls. */
// RUN: -n 4 --on-failure continue => 2
// RUN: -n 4 --on-failure continue --virtual-nodes 4 => 2
#include "tests/support/faults.h"

enum { OBSERVER, HELPER, VICTIM, LATE_VICTIM };
enum { LAST_WORDS = 1, NEVER_SENT, WILDCARD, GO };
enum { LAST_WORD_COUNT = 100, LARGE = 4 << 20 };

static char large[LARGE];
static MPI_Comm world;

static void send_int(int value, int to, int tag)
{
    CHECK_OK(MPI_Send(&value, 1, MPI_INT, to, tag, world));
}

static int receive_int(int from, int tag)
{
    int value;
    CHECK_OK(MPI_Recv(&value, 1, MPI_INT, from, tag, world, MPI_STATUS_IGNORE));
    return value;
}

static void calls_that_were_pending_end(void)
{
    MPI_Request requests[3];
    int in, out = 0;
    CHECK_OK(MPI_Irecv(&in, 1, MPI_INT, VICTIM, NEVER_SENT, world, &requests[0]));
    CHECK_OK(MPI_Issend(&out, 1, MPI_INT, VICTIM, NEVER_SENT, world, &requests[1]));
    CHECK_OK(MPI_Issend(large, LARGE, MPI_BYTE, VICTIM, NEVER_SENT, world, &requests[2]));
    send_int(0, VICTIM, GO);
    for (int i = 0; i < 3; i++) {
        CHECK_EQUAL(MPI_Wait(&requests[i], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
        CHECK(requests[i] == MPI_REQUEST_NULL);
    }
}

static void last_words_are_delivered(void)
{
    for (int i = 0; i < LAST_WORD_COUNT; i++)
        CHECK_EQUAL(receive_int(VICTIM, LAST_WORDS), i);
    CHECK_EQUAL(MPI_Recv(large, 1, MPI_INT, VICTIM, LAST_WORDS, world, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
}

static void later_calls_fail_when_they_complete(void)
{
    MPI_Request request;
    CHECK_EQUAL(MPI_Send(large, 1, MPI_BYTE, VICTIM, 0, world), MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(MPI_Ssend(large, LARGE, MPI_BYTE, VICTIM, 0, world), MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(MPI_Probe(VICTIM, 0, world, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_Isend(large, 1, MPI_BYTE, VICTIM, 0, world, &request));
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_Irecv(large, 1, MPI_BYTE, VICTIM, 0, world, &request));
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
}

static void check_pending_in_status(int error, MPI_Status *status)
{
    CHECK_EQUAL(error, MPI_ERR_IN_STATUS);
    CHECK_EQUAL(status->MPI_ERROR, MPIX_ERR_PROC_FAILED_PENDING);
    status->MPI_ERROR = MPI_SUCCESS;
}

static void every_variant_reports_pending(MPI_Request *request)
{
    MPI_Request before = *request;
    MPI_Status status;
    int flag = 1, index = -1, count;
    CHECK_EQUAL(MPI_Wait(request, &status), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK_EQUAL(MPI_Test(request, &flag, &status), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK(!flag);
    CHECK_EQUAL(MPI_Waitany(1, request, &index, &status), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK_EQUAL(index, 0);
    CHECK_EQUAL(MPI_Testany(1, request, &index, &flag, &status), MPIX_ERR_PROC_FAILED_PENDING);
    check_pending_in_status(MPI_Waitall(1, request, &status), &status);
    check_pending_in_status(MPI_Testall(1, request, &flag, &status), &status);
    check_pending_in_status(MPI_Waitsome(1, request, &count, &index, &status), &status);
    check_pending_in_status(MPI_Testsome(1, request, &count, &index, &status), &status);
    CHECK(*request == before);
}

static void wildcards_wait_for_acknowledgement(void)
{
    MPI_Request request;
    MPI_Status status;
    int value = 0, flag;
    CHECK_EQUAL(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, WILDCARD, world, &status), MPIX_ERR_PROC_FAILED);
    CHECK_EQUAL(MPI_Probe(MPI_ANY_SOURCE, WILDCARD, world, &status), MPIX_ERR_PROC_FAILED);
    CHECK_OK(MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, WILDCARD, world, &request));
    every_variant_reports_pending(&request);
    CHECK_EQUAL(acknowledge(world, 1), 1);
    CHECK_OK(MPI_Test(&request, &flag, &status));
    CHECK(!flag);

    /* A further death interrupts the same request again. */
    send_int(0, LATE_VICTIM, GO);
    every_variant_reports_pending(&request);
    CHECK_EQUAL(acknowledge(world, 2), 2);
    send_int(0, HELPER, GO);
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK(status.MPI_SOURCE == HELPER && value == 42);
    CHECK_EQUAL(receive_int(MPI_ANY_SOURCE, WILDCARD), 43);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    world = MPI_COMM_WORLD;
    int rank = rank_in(world);
    if (rank == OBSERVER) {
        calls_that_were_pending_end();
        last_words_are_delivered();
        later_calls_fail_when_they_complete();
        wildcards_wait_for_acknowledgement();
        return finish();
    }
    receive_int(OBSERVER, GO);
    for (int i = 0; rank == VICTIM && i < LAST_WORD_COUNT; i++)
        send_int(i, OBSERVER, LAST_WORDS);
    die_if(rank != HELPER);
    /* Calls between the living need no acknowledgement. */
    await_failures(world, RANK(VICTIM) | RANK(LATE_VICTIM));
    send_int(42, OBSERVER, WILDCARD);
    send_int(43, OBSERVER, WILDCARD);
    return finish();
}
