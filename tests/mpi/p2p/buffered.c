/* Buffered sends, with each kind of buffer. */
// RUN: -n 1
// RUN: -n 3 --virtual-nodes 2
#include <string.h>

#include "tests/support/check.h"

#define WORLD MPI_COMM_WORLD

/* Messages are so long that they stay in the buffer until they are received. */
enum { BYTES = 100000, SLOT = BYTES + MPI_BSEND_OVERHEAD, SLOTS = 4 };

static int rank, next, previous;
static char pool[SLOTS * SLOT], data[2 * BYTES];

static int send_buffered(int bytes, int dest, int tag, MPI_Comm comm)
{
    memset(data, tag, (size_t)bytes);
    return MPI_Bsend(data, bytes, MPI_BYTE, dest, tag, comm);
}

static void receive(int bytes, int source, int tag, MPI_Comm comm)
{
    memset(data, -1, (size_t)bytes);
    CHECK_OK(MPI_Recv(data, bytes, MPI_BYTE, source, tag, comm, MPI_STATUS_IGNORE));
    CHECK(data[0] == tag && !memcmp(data, data + 1, (size_t)bytes - 1));
}

static void detach_pool(void)
{
    void *address;
    int size;
    CHECK_OK(MPI_Buffer_detach(&address, &size));
    CHECK(address == pool && size == sizeof pool);
}

static void room_is_counted_and_reused(void)
{
    CHECK_EQUAL(send_buffered(1, rank, 0, WORLD), MPI_ERR_BUFFER);
    CHECK_OK(MPI_Buffer_attach(pool, sizeof pool));
    CHECK_EQUAL(MPI_Buffer_attach(pool, sizeof pool), MPI_ERR_BUFFER);
    for (int tag = 0; tag < SLOTS; tag++)
        CHECK_OK(send_buffered(BYTES, rank, tag, WORLD));
    for (int tag = SLOTS; tag < 3 * SLOTS; tag++) {
        CHECK_EQUAL(send_buffered(BYTES, rank, tag, WORLD), MPI_ERR_BUFFER);
        receive(BYTES, rank, tag - SLOTS, WORLD);
        CHECK_OK(send_buffered(BYTES, rank, tag, WORLD));
    }
    /* Two gaps that are not side by side. */
    receive(BYTES, rank, 8, WORLD);
    receive(BYTES, rank, 10, WORLD);
    CHECK_OK(send_buffered(2 * BYTES, rank, 12, WORLD));
    receive(2 * BYTES, rank, 12, WORLD);
    receive(BYTES, rank, 11, WORLD);
    receive(BYTES, rank, 9, WORLD);
    detach_pool();
}

/* They are held while a connection is made, or a ring is full. */
static void short_messages_need_little_overhead(void)
{
    enum { MESSAGES = 10, SHORT_BYTES = 40 };
    CHECK_OK(MPI_Buffer_attach(pool, MESSAGES * (SHORT_BYTES + 64)));
    for (int tag = 0; tag < MESSAGES; tag++)
        CHECK_OK(send_buffered(SHORT_BYTES, next, tag, WORLD));
    for (int tag = 0; tag < MESSAGES; tag++)
        receive(SHORT_BYTES, previous, tag, WORLD);
    CHECK_OK(MPI_Buffer_detach(&(void *){0}, &(int){0}));
}

static void every_form_completes_without_a_receive(void)
{
    MPI_Request request;
    CHECK_OK(MPI_Buffer_attach(pool, sizeof pool));
    memset(data, 1, BYTES);
    CHECK_OK(MPI_Ibsend(data, BYTES, MPI_BYTE, next, 1, WORLD, &request));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Bsend_init(data, BYTES, MPI_BYTE, next, 1, WORLD, &request));
    for (int run = 0; run < 2; run++) {
        CHECK_OK(MPI_Start(&request));
        CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
    CHECK_OK(MPI_Request_free(&request));
    for (int i = 0; i < 3; i++)
        receive(BYTES, previous, 1, WORLD);
    detach_pool();
}

static int is_complete(MPI_Request *request)
{
    int flag;
    CHECK_OK(MPI_Test(request, &flag, MPI_STATUS_IGNORE));
    return flag;
}

static void a_flush_waits_for_earlier_messages_only(void)
{
    MPI_Request flush;
    void *address;
    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    for (int tag = 0; tag < 20; tag++) {
        if (tag == 19)
            CHECK_OK(MPI_Buffer_iflush(&flush));
        CHECK_OK(send_buffered(BYTES, rank, tag, WORLD));
    }
    for (int tag = 18; tag >= 0; tag--) {
        CHECK(!is_complete(&flush));
        receive(BYTES, rank, tag, WORLD);
    }
    CHECK(is_complete(&flush));
    receive(BYTES, rank, 19, WORLD);
    CHECK_OK(MPI_Buffer_flush());
    CHECK_OK(MPI_Buffer_detach(&address, &(int){0}));
    CHECK(address == MPI_BUFFER_AUTOMATIC);
}

static void a_communicators_buffer_comes_first_and_goes_with_it(void)
{
    MPI_Comm comm;
    MPI_Request flush, late;
    CHECK_OK(MPI_Comm_dup(WORLD, &comm));
    CHECK_OK(MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0));
    CHECK_OK(MPI_Comm_attach_buffer(comm, pool, SLOT));
    CHECK_OK(send_buffered(BYTES, rank, 7, comm));
    CHECK_EQUAL(send_buffered(BYTES, rank, 8, comm), MPI_ERR_BUFFER);
    CHECK_OK(MPI_Buffer_flush());
    CHECK_OK(MPI_Comm_iflush_buffer(comm, &flush));
    CHECK_OK(MPI_Recv_init(data, BYTES, MPI_BYTE, rank, 7, comm, &late));
    CHECK_OK(MPI_Comm_free(&comm));
    memset(pool, 0, sizeof pool);
    CHECK(!is_complete(&flush));
    CHECK_OK(MPI_Start(&late));
    CHECK(is_complete(&late) && is_complete(&flush) && data[0] == 7 && data[BYTES - 1] == 7);
    CHECK_OK(MPI_Request_free(&late));
    CHECK_OK(MPI_Buffer_detach(&(void *){0}, &(int){0}));
}

static void a_sessions_buffer_serves_its_communicators(void)
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Request flush;
    MPI_Count size;
    void *address;
    CHECK_OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session));
    CHECK_OK(MPI_Group_from_session_pset(session, "mpi://WORLD", &group));
    CHECK_OK(MPI_Comm_create_from_group(group, "buffered", MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
    CHECK_OK(MPI_Session_attach_buffer(session, pool, SLOT));
    CHECK_EQUAL(send_buffered(BYTES, next, 2, WORLD), MPI_ERR_BUFFER);
    CHECK_OK(send_buffered(BYTES, next, 2, comm));
    CHECK_OK(MPI_Session_iflush_buffer(session, &flush));
    receive(BYTES, previous, 2, comm);
    CHECK_OK(MPI_Session_flush_buffer(session));
    CHECK(is_complete(&flush));
    CHECK_OK(MPI_Session_detach_buffer_c(session, &address, &size));
    CHECK(address == pool && size == SLOT);
    CHECK_OK(MPI_Group_free(&group));
    CHECK_OK(MPI_Comm_free(&comm));
    CHECK_OK(MPI_Session_finalize(&session));
}

static void finalizing_delivers_what_is_left(void)
{
    CHECK_OK(MPI_Buffer_attach(pool, sizeof pool));
    if (rank)
        CHECK_OK(send_buffered(BYTES, 0, 3, WORLD));
    for (int source = 1; !rank && source < size_of(WORLD); source++)
        receive(BYTES, source, 3, WORLD);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    int size = size_of(WORLD);
    rank = rank_in(WORLD);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    room_is_counted_and_reused();
    short_messages_need_little_overhead();
    every_form_completes_without_a_receive();
    a_flush_waits_for_earlier_messages_only();
    a_communicators_buffer_comes_first_and_goes_with_it();
    a_sessions_buffer_serves_its_communicators();
    finalizing_delivers_what_is_left();
    return finish();
}
