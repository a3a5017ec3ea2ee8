/* The large-count twins and lesser forms of calls whose plain forms have the thorough tests. Each moves real data. */
// RUN: -n 2
// RUN: -n 2 --virtual-nodes 2
#include <string.h>

#include "tests/support/check.h"

enum { COUNT = 3, ROOM = 1000 };

typedef int blocking_send(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm);
typedef int started_send(const void *, MPI_Count, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static MPI_Comm world = MPI_COMM_WORLD;
static int rank, other, out[COUNT], in[COUNT], round_number;
static MPI_Request receive, send;

static void new_round(void)
{
    round_number++;
    for (int i = 0; i < COUNT; i++) {
        out[i] = 100 * round_number + 10 * rank + i;
        in[i] = -1;
    }
}

static void check_came(const int *data)
{
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(data[i], 100 * round_number + 10 * other + i);
}

static void await(MPI_Request *request)
{
    CHECK_OK(MPI_Wait(request, MPI_STATUS_IGNORE));
}

static void run_once(MPI_Request *request)
{
    CHECK_OK(MPI_Start(request));
    await(request);
    CHECK_OK(MPI_Request_free(request));
}

/* After this even a ready send may go. */
static void post_receive(void)
{
    new_round();
    CHECK_OK(MPI_Irecv_c(in, COUNT, MPI_INT, other, 0, world, &receive));
    CHECK_OK(MPI_Barrier(world));
}

static void finish_receive(void)
{
    await(&receive);
    check_came(in);
}

static void test_sends(void)
{
    blocking_send *const blocking[] = {MPI_Send_c, MPI_Ssend_c, MPI_Rsend_c, MPI_Bsend_c};
    started_send *const immediate[] = {MPI_Isend_c, MPI_Issend_c, MPI_Irsend_c, MPI_Ibsend_c};
    started_send *const persistent[] = {MPI_Send_init_c, MPI_Ssend_init_c, MPI_Rsend_init_c, MPI_Bsend_init_c};
    static char buffer[3 * (MPI_BSEND_OVERHEAD + sizeof out)];
    CHECK_OK(MPI_Buffer_attach_c(buffer, sizeof buffer));
    for (int mode = 0; mode < 4; mode++) {
        post_receive();
        CHECK_OK(blocking[mode](out, COUNT, MPI_INT, other, 0, world));
        finish_receive();
        post_receive();
        CHECK_OK(immediate[mode](out, COUNT, MPI_INT, other, 0, world, &send));
        await(&send);
        finish_receive();
        post_receive();
        CHECK_OK(persistent[mode](out, COUNT, MPI_INT, other, 0, world, &send));
        run_once(&send);
        finish_receive();
    }
    void *detached;
    MPI_Count size;
    CHECK_OK(MPI_Buffer_detach_c(&detached, &size));
    CHECK(detached == buffer && size == sizeof buffer);
}

static void test_ready_sends(void)
{
    post_receive();
    CHECK_OK(MPI_Rsend(out, COUNT, MPI_INT, other, 0, world));
    finish_receive();
    post_receive();
    CHECK_OK(MPI_Irsend(out, COUNT, MPI_INT, other, 0, world, &send));
    await(&send);
    finish_receive();
    post_receive();
    CHECK_OK(MPI_Rsend_init(out, COUNT, MPI_INT, other, 0, world, &send));
    run_once(&send);
    finish_receive();
}

static void test_receives(void)
{
    for (int form = 0; form < 4; form++) {
        MPI_Message message = MPI_MESSAGE_NULL;
        new_round();
        CHECK_OK(MPI_Isend(out, COUNT, MPI_INT, other, 0, world, &send));
        if (form >= 2)
            CHECK_OK(MPI_Mprobe(other, 0, world, &message, MPI_STATUS_IGNORE));
        if (form == 0) {
            CHECK_OK(MPI_Recv_c(in, COUNT, MPI_INT, other, 0, world, MPI_STATUS_IGNORE));
        } else if (form == 1) {
            CHECK_OK(MPI_Recv_init_c(in, COUNT, MPI_INT, other, 0, world, &receive));
            run_once(&receive);
        } else if (form == 2) {
            CHECK_OK(MPI_Mrecv_c(in, COUNT, MPI_INT, &message, MPI_STATUS_IGNORE));
        } else {
            CHECK_OK(MPI_Imrecv_c(in, COUNT, MPI_INT, &message, &receive));
        }
        finish_receive();
        await(&send);
    }
}

static void test_exchanges(void)
{
    new_round();
    CHECK_OK(MPI_Sendrecv_c(out, COUNT, MPI_INT, other, 0, in, COUNT, MPI_INT, other, 0, world, MPI_STATUS_IGNORE));
    check_came(in);
    CHECK_OK(MPI_Sendrecv_replace_c(out, COUNT, MPI_INT, other, 0, other, 0, world, MPI_STATUS_IGNORE));
    check_came(out);
    new_round();
    CHECK_OK(MPI_Isendrecv_c(out, COUNT, MPI_INT, other, 0, in, COUNT, MPI_INT, other, 0, world, &receive));
    finish_receive();
    CHECK_OK(MPI_Isendrecv_replace_c(out, COUNT, MPI_INT, other, 0, other, 0, world, &receive));
    await(&receive);
    check_came(out);
}

static void test_buffers_and_sessions(void)
{
    static char buffer[ROOM];
    void *detached;
    MPI_Count size;
    CHECK_OK(MPI_Comm_attach_buffer_c(world, buffer, ROOM));
    post_receive();
    CHECK_OK(MPI_Bsend(out, COUNT, MPI_INT, other, 0, world));
    CHECK_OK(MPI_Comm_flush_buffer(world));
    finish_receive();
    CHECK_OK(MPI_Comm_detach_buffer_c(world, &detached, &size));
    CHECK(detached == buffer && size == ROOM);

    MPI_Session session;
    MPI_Errhandler handler;
    int small;
    CHECK_OK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session));
    CHECK_OK(MPI_Session_set_errhandler(session, MPI_ERRORS_RETURN));
    CHECK(!MPI_Session_get_errhandler(session, &handler) && handler == MPI_ERRORS_RETURN);
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK_OK(MPI_Session_attach_buffer_c(session, buffer + 8, ROOM - 8));
    CHECK_OK(MPI_Session_detach_buffer(session, &detached, &small));
    CHECK(detached == buffer + 8 && small == ROOM - 8);
    CHECK_OK(MPI_Session_finalize(&session));
}

/* The other rank's cells start as 0, and this one alone changes them. */
static void use_window(MPI_Win win, int *cells)
{
    MPI_Errhandler handler;
    MPI_Request request;
    CHECK(!MPI_Win_get_errhandler(win, &handler) && handler == MPI_ERRORS_ARE_FATAL);
    CHECK_OK(MPI_Errhandler_free(&handler));
    new_round();
    CHECK_OK(MPI_Win_lock_all(0, win));
    CHECK_OK(MPI_Rput_c(out, COUNT, MPI_INT, other, 0, COUNT, MPI_INT, win, &request));
    await(&request);
    CHECK_OK(MPI_Win_flush(other, win));
    CHECK_OK(MPI_Barrier(world));
    CHECK_OK(MPI_Win_sync(win));
    check_came(cells);
    CHECK_OK(MPI_Barrier(world));

    int seen[4][COUNT];
    CHECK_OK(MPI_Accumulate_c(out, COUNT, MPI_INT, other, 0, COUNT, MPI_INT, MPI_SUM, win));
    CHECK_OK(MPI_Raccumulate_c(out, COUNT, MPI_INT, other, 0, COUNT, MPI_INT, MPI_SUM, win, &request));
    await(&request);
    CHECK_OK(
        MPI_Get_accumulate_c(out, COUNT, MPI_INT, seen[0], COUNT, MPI_INT, other, 0, COUNT, MPI_INT, MPI_SUM, win));
    CHECK_OK(MPI_Rget_accumulate_c(out, COUNT, MPI_INT, seen[1], COUNT, MPI_INT, other, 0, COUNT, MPI_INT, MPI_SUM, win,
                                   &request));
    await(&request);
    CHECK_OK(MPI_Win_flush(other, win));
    CHECK_OK(MPI_Get_c(seen[2], COUNT, MPI_INT, other, 0, COUNT, MPI_INT, win));
    CHECK_OK(MPI_Rget_c(seen[3], COUNT, MPI_INT, other, 0, COUNT, MPI_INT, win, &request));
    await(&request);
    CHECK_OK(MPI_Win_unlock_all(win));
    for (int i = 0; i < COUNT; i++)
        CHECK(seen[0][i] == 3 * out[i] && seen[1][i] == 4 * out[i] && seen[2][i] == 5 * out[i] &&
              seen[3][i] == 5 * out[i]);
    CHECK_OK(MPI_Win_free(&win));
}

static void test_windows(void)
{
    MPI_Win win;
    int own[COUNT], *cells, *found;
    CHECK_OK(MPI_Win_create_c(own, sizeof own, sizeof *own, MPI_INFO_NULL, world, &win));
    use_window(win, own);
    CHECK_OK(MPI_Win_allocate_c(sizeof own, sizeof *own, MPI_INFO_NULL, world, &cells, &win));
    use_window(win, cells);

    MPI_Aint size, unit;
    CHECK_OK(MPI_Win_allocate_shared_c(sizeof own, sizeof *own, MPI_INFO_NULL, MPI_COMM_SELF, &cells, &win));
    CHECK_OK(MPI_Win_shared_query_c(win, 0, &size, &unit, &found));
    CHECK(size == sizeof own && unit == sizeof *own && found == cells);
    CHECK_OK(MPI_Win_free(&win));
}

static void test_inquiries(void)
{
    MPI_Comm grid;
    int coordinates[2], mapped;
    CHECK_OK(MPI_Cart_create(world, 2, (int[]){1, 2}, (int[]){0, 0}, 0, &grid));
    CHECK_OK(MPI_Cart_coords(grid, other, 2, coordinates));
    CHECK(coordinates[0] == 0 && coordinates[1] == other);
    CHECK_OK(MPI_Comm_free(&grid));
    CHECK_OK(MPI_Cart_map(world, 1, (int[]){1}, (int[]){0}, &mapped));
    CHECK_EQUAL(mapped, rank ? MPI_UNDEFINED : 0);
    CHECK_OK(MPI_Graph_map(world, 2, (int[]){1, 2}, (int[]){1, 0}, &mapped));
    CHECK_EQUAL(mapped, rank);

    MPI_Datatype shifted, resized;
    MPI_Aint low, extent;
    CHECK_OK(MPI_Type_create_hindexed_block(1, 2, (MPI_Aint[]){12}, MPI_INT, &shifted));
    CHECK_OK(MPI_Type_create_resized(shifted, 0, 100, &resized));
    CHECK_OK(MPI_Type_get_true_extent(resized, &low, &extent));
    CHECK(low == 12 && extent == 2 * sizeof(int));
    CHECK(!MPI_Type_free(&shifted) && !MPI_Type_free(&resized));
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    rank = rank_in(world);
    other = 1 - rank;
    test_sends();
    test_ready_sends();
    test_receives();
    test_exchanges();
    test_buffers_and_sessions();
    test_windows();
    test_inquiries();
    return finish();
}
