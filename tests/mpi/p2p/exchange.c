/* The send-receive calls, and probes. */
// RUN: -n 1
// RUN: -n 3 --virtual-nodes 2
#include "tests/support/check.h"

#define WORLD MPI_COMM_WORLD

enum { LONG_COUNT = 100000 };

static int rank, next, previous;
static int out[LONG_COUNT], in[LONG_COUNT];

static void fill(int *values, int count)
{
    for (int i = 0; i < count; i++)
        values[i] = i * 7 + rank;
}

static void check_from_previous(const int *values, int count, const MPI_Status *status, int tag)
{
    CHECK(status->MPI_SOURCE == previous && status->MPI_TAG == tag);
    for (int i = 0; i < count; i++)
        CHECK_EQUAL(values[i], i * 7 + previous);
}

static void exchanges_go_round(int count)
{
    MPI_Request request;
    MPI_Status status;
    fill(in, count);
    CHECK_OK(MPI_Sendrecv_replace(in, count, MPI_INT, next, 1, MPI_ANY_SOURCE, 1, WORLD, &status));
    check_from_previous(in, count, &status, 1);

    fill(in, count);
    CHECK_OK(MPI_Isendrecv_replace(in, count, MPI_INT, next, 2, previous, MPI_ANY_TAG, WORLD, &request));
    CHECK_OK(MPI_Wait(&request, &status));
    check_from_previous(in, count, &status, 2);

    fill(in, count);
    CHECK_OK(MPI_Isendrecv(out, count, MPI_INT, next, 3, in, LONG_COUNT, MPI_INT, previous, 3, WORLD, &request));
    CHECK_OK(MPI_Wait(&request, &status));
    check_from_previous(in, count, &status, 3);
}

static void a_matched_message_is_hidden_from_receives(int count)
{
    MPI_Request sends[2], receive;
    MPI_Message first, second;
    MPI_Status status;
    int found;
    CHECK_OK(MPI_Issend(out, count, MPI_INT, next, 4, WORLD, &sends[0]));
    CHECK_OK(MPI_Isend(out, count, MPI_INT, next, 5, WORLD, &sends[1]));
    CHECK_OK(MPI_Mprobe(previous, MPI_ANY_TAG, WORLD, &first, &status));
    CHECK_EQUAL(status.MPI_TAG, 4);
    CHECK_OK(MPI_Probe(previous, MPI_ANY_TAG, WORLD, &status));
    CHECK_EQUAL(status.MPI_TAG, 5);
    CHECK_OK(MPI_Improbe(MPI_ANY_SOURCE, 4, WORLD, &found, &second, &status));
    CHECK(!found);
    CHECK_OK(MPI_Improbe(MPI_ANY_SOURCE, 5, WORLD, &found, &second, &status));
    CHECK(found);

    fill(in, count);
    CHECK_OK(MPI_Imrecv(in, count, MPI_INT, &second, &receive));
    CHECK_OK(MPI_Wait(&receive, &status));
    check_from_previous(in, count, &status, 5);
    CHECK_EQUAL(MPI_Mrecv(in, count - 1, MPI_INT, &first, &status), MPI_ERR_TRUNCATE);
    CHECK(first == MPI_MESSAGE_NULL && second == MPI_MESSAGE_NULL);
    CHECK_OK(MPI_Waitall(2, sends, MPI_STATUSES_IGNORE));
    CHECK_OK(MPI_Barrier(WORLD));
}

static void no_process_gives_empty_messages(void)
{
    MPI_Message message;
    MPI_Request request;
    MPI_Status status;
    int found;
    CHECK_OK(MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, &status));
    CHECK(message == MPI_MESSAGE_NO_PROC);
    CHECK_OK(MPI_Mrecv(in, 1, MPI_INT, &message, &status));
    CHECK(message == MPI_MESSAGE_NULL && status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
    CHECK_OK(MPI_Improbe(MPI_PROC_NULL, 0, WORLD, &found, &message, &status));
    CHECK_OK(MPI_Imrecv(in, 1, MPI_INT, &message, &request));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK(found && status.MPI_SOURCE == MPI_PROC_NULL);
    CHECK_OK(MPI_Isendrecv_replace(in, 1, MPI_INT, MPI_PROC_NULL, 0, MPI_PROC_NULL, 0, WORLD, &request));
    CHECK_OK(MPI_Wait(&request, &status));
    CHECK_EQUAL(status.MPI_SOURCE, MPI_PROC_NULL);
}

static void no_data_needs_no_datatype(void)
{
    CHECK_OK(MPI_Sendrecv(NULL, 0, MPI_DATATYPE_NULL, next, 6, NULL, 0, MPI_DATATYPE_NULL, previous, 6, WORLD, NULL));
    CHECK_EQUAL(MPI_Send(out, 1, MPI_DATATYPE_NULL, next, 6, WORLD), MPI_ERR_TYPE);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    CHECK_OK(MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN));
    int size = size_of(WORLD);
    rank = rank_in(WORLD);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    fill(out, LONG_COUNT);
    for (int count = 1; count <= LONG_COUNT; count *= 10) {
        exchanges_go_round(count);
        a_matched_message_is_hidden_from_receives(count);
    }
    no_process_gives_empty_messages();
    no_data_needs_no_datatype();
    return finish();
}
