/* Calls that are refused, and leave memory and epochs as they were. */
// RUN: -n 2
// RUN: -n 2 --virtual-nodes 2
#include <stdint.h>

#include "tests/support/windows.h"

enum { COUNT = 20000 };

static struct window window;
static int other;
static long source[COUNT + 1];

static void check_untouched(void)
{
    CHECK_OK(MPI_Barrier(window.comm));
    for (int i = 0; i < COUNT; i++)
        CHECK_EQUAL(((long *)window.memory)[i], 0);
    CHECK_OK(MPI_Barrier(window.comm));
}

/* Only its owner knows what a dynamic window has attached, so the flush may be the one to say. */
static void check_out_of_range(int error, int target)
{
    if (!error && window.kind == DYNAMIC && target != window.rank)
        error = MPI_Win_flush(target, window.win);
    CHECK_EQUAL(error, MPI_ERR_RMA_RANGE);
    CHECK_OK(MPI_Win_flush(target, window.win));
}

static void outside_the_window(int target)
{
    MPI_Win win = window.win;
    MPI_Aint start = window.starts[target], last = at(&window, target, COUNT - 1);
    MPI_Datatype backwards;
    long result = 42;
    CHECK_OK(MPI_Type_vector(2, 1, -1, MPI_LONG, &backwards));
    CHECK_OK(MPI_Type_commit(&backwards));
    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win));
    check_out_of_range(MPI_Put(source, 2, MPI_LONG, target, last, 2, MPI_LONG, win), target);
    check_out_of_range(MPI_Put(source, 1, MPI_LONG, target, start - 1, 1, MPI_LONG, win), target);
    check_out_of_range(MPI_Put(source, 1, MPI_LONG, target, INTPTR_MAX, 1, MPI_LONG, win), target);
    check_out_of_range(MPI_Put(source, 2, MPI_LONG, target, start, 1, backwards, win), target);
    check_out_of_range(MPI_Put(source, COUNT + 1, MPI_LONG, target, start, COUNT + 1, MPI_LONG, win), target);
    check_out_of_range(MPI_Put_c(source, 1, MPI_LONG, target, start, (MPI_Count)1 << 61, MPI_LONG, win), target);
    check_out_of_range(MPI_Accumulate(source, COUNT, MPI_LONG, target, start + 1, COUNT, MPI_LONG, MPI_SUM, win),
                       target);
    check_out_of_range(MPI_Get(&result, 1, MPI_LONG, target, last + 1, 1, MPI_LONG, win), target);
    check_out_of_range(MPI_Fetch_and_op(source, &result, MPI_LONG, target, last + 1, MPI_SUM, win), target);
    check_out_of_range(MPI_Compare_and_swap(source, source, &result, MPI_LONG, target, last + 1, win), target);
    CHECK_EQUAL(result, 42);
    CHECK_EQUAL(add_now(&window, target, COUNT - 1, 0), 0);
    CHECK_OK(MPI_Win_unlock(target, win));
    CHECK_OK(MPI_Type_free(&backwards));
}

static int put(int target)
{
    return MPI_Put(source, 1, MPI_LONG, target, window.starts[target], 1, MPI_LONG, window.win);
}

static void outside_an_epoch(void)
{
    MPI_Win win = window.win;
    long result;
    CHECK_EQUAL(put(other), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Fetch_and_op(source, &result, MPI_LONG, other, window.starts[other], MPI_SUM, win),
                MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_unlock(other, win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_unlock_all(win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_flush(other, win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_flush_all(win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_complete(win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);

    CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    CHECK_EQUAL(put(other), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_OK(MPI_Get(&result, 1, MPI_LONG, other, window.starts[other], 1, MPI_LONG, win));
    CHECK_EQUAL(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_fence(0, win));

    CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, window.rank, 0, win));
    CHECK(other == window.rank || put(other) == MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_lock(MPI_LOCK_SHARED, window.rank, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_lock_all(0, win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_fence(0, win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_start(MPI_GROUP_EMPTY, 0, win), MPI_ERR_RMA_SYNC);
    CHECK_EQUAL(MPI_Win_free(&window.win), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_unlock(window.rank, win));
    CHECK_EQUAL(put(window.rank), MPI_ERR_RMA_SYNC);

    CHECK_OK(MPI_Win_start(MPI_GROUP_EMPTY, 0, win));
    CHECK_EQUAL(put(other), MPI_ERR_RMA_SYNC);
    CHECK_OK(MPI_Win_complete(win));
}

static void never_called(void *in, void *inout, int *count, MPI_Datatype *type)
{
    FAIL("a user's operation ran on %p %p %p %p", in, inout, (void *)count, (void *)type);
}

static void bad_arguments(void)
{
    MPI_Win win = window.win;
    MPI_Aint start = window.starts[other];
    MPI_Op own;
    long result;
    CHECK_OK(MPI_Op_create(never_called, 1, &own));
    CHECK_EQUAL(MPI_Win_lock(0, other, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_EQUAL(MPI_Win_lock_all(1, win), MPI_ERR_ASSERT);
    CHECK_OK(MPI_Win_lock_all(0, win));
    CHECK_EQUAL(MPI_Put(source, 1, MPI_LONG, window.size, 0, 1, MPI_LONG, win), MPI_ERR_RANK);
    CHECK_EQUAL(MPI_Put(source, 2, MPI_LONG, other, start, 1, MPI_LONG, win), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(MPI_Get(&result, 1, MPI_LONG, other, start, 2, MPI_LONG, win), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(MPI_Accumulate(source, 1, MPI_LONG, other, start, 1, MPI_DOUBLE, MPI_SUM, win), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Accumulate(source, 1, MPI_LONG, other, start, 1, MPI_LONG, own, win), MPI_ERR_OP);
    CHECK_EQUAL(MPI_Accumulate(source, 1, MPI_LONG, other, start, 1, MPI_LONG, MPI_NO_OP, win), MPI_ERR_OP);
    CHECK_EQUAL(MPI_Fetch_and_op(source, &result, MPI_DOUBLE, other, start, MPI_BXOR, win), MPI_ERR_OP);
    CHECK_EQUAL(MPI_Fetch_and_op(source, NULL, MPI_LONG, other, start, MPI_SUM, win), MPI_ERR_BUFFER);
    CHECK_EQUAL(MPI_Compare_and_swap(source, source, &result, MPI_DOUBLE, other, start, win), MPI_ERR_TYPE);
    CHECK_OK(MPI_Win_unlock_all(win));
    CHECK_EQUAL(MPI_Win_attach(win, window.memory, 1),
                window.kind == DYNAMIC ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR);
    CHECK_EQUAL(MPI_Win_detach(win, source), window.kind == DYNAMIC ? MPI_ERR_BASE : MPI_ERR_RMA_FLAVOR);
    CHECK_OK(MPI_Op_free(&own));
}

/* One operation may reach several regions, but not the gap between two, nor one that has been detached. */
static void regions(void)
{
    static long cells[5];
    long values[] = {1, 2, 3}, result;
    MPI_Aint starts[2];
    MPI_Datatype apart;
    MPI_Request request;
    CHECK_OK(MPI_Win_attach(window.win, &cells[3], 2 * sizeof(long)));
    CHECK_OK(MPI_Win_attach(window.win, &cells[0], sizeof(long)));
    CHECK_OK(MPI_Win_attach(window.win, &cells[1], sizeof(long)));
    CHECK_OK(MPI_Get_address(cells, &starts[window.rank]));
    CHECK_OK(MPI_Allgather(MPI_IN_PLACE, 0, MPI_AINT, starts, 1, MPI_AINT, window.comm));
    CHECK_OK(MPI_Type_indexed(2, (int[]){2, 1}, (int[]){0, 4}, MPI_LONG, &apart));
    CHECK_OK(MPI_Type_commit(&apart));
    CHECK_OK(MPI_Win_fence(0, window.win));
    CHECK_OK(MPI_Put(values, 3, MPI_LONG, other, starts[other], 1, apart, window.win));
    CHECK_OK(MPI_Win_fence(0, window.win));
    CHECK_OK(MPI_Put(source, 4, MPI_LONG, other, starts[other], 4, MPI_LONG, window.win));
    CHECK_EQUAL(MPI_Win_fence(0, window.win), MPI_ERR_RMA_RANGE);
    CHECK(!memcmp(cells, (long[]){1, 2, 0, 0, 3}, sizeof cells));
    CHECK_OK(MPI_Win_detach(window.win, &cells[0]));
    CHECK_OK(MPI_Barrier(window.comm));
    CHECK_OK(MPI_Win_lock_all(0, window.win));
    CHECK_OK(MPI_Rget(&result, 1, MPI_LONG, other, starts[other], 1, MPI_LONG, window.win, &request));
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_RMA_RANGE);
    CHECK_OK(MPI_Win_unlock_all(window.win));
    CHECK_OK(MPI_Type_free(&apart));
}

/* Every member hears of one member's trouble. */
static void windows_that_cannot_be_made(int one_node)
{
    MPI_Win win;
    void *base;
    const MPI_Aint sizes[] = {(MPI_Aint)1 << 45, INTPTR_MAX};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        MPI_Aint size = rank_in(MPI_COMM_WORLD) ? sizes[i] : 8;
        CHECK_EQUAL(MPI_Win_allocate(size, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_NO_MEM);
        CHECK(win == MPI_WIN_NULL);
    }
    CHECK_EQUAL(MPI_Win_allocate(-1, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_SIZE);
    CHECK_EQUAL(MPI_Win_create(source, 8, 0, MPI_INFO_NULL, MPI_COMM_WORLD, &win), MPI_ERR_DISP);
    if (!one_node)
        CHECK_EQUAL(MPI_Win_allocate_shared(8, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_ERR_RMA_SHARED);
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    return_errors();
    memset(source, 1, sizeof source);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        window = make_window(kind, COUNT * sizeof(long));
        other = window.size - 1 - window.rank;
        outside_an_epoch();
        outside_the_window(other);
        outside_the_window(window.rank);
        bad_arguments();
        check_untouched();
        if (kind == DYNAMIC)
            regions();
        if (kind == SHARED)
            windows_that_cannot_be_made(window.size == 2);
        free_window(&window);
    }
    return finish();
}
