/* One-sided rows. Rank 0 works on rank 1's part of an allocated window, under MPI_Win_lock_all. */
#include <string.h>

#include "tests/bench/measure.h"

enum { TARGET = 1, CACHE_LINE_BYTES = 64 };

static MPI_Win window;
static long operations; /* in the last batch */

static void clear_target(void)
{
    memset(in, 0, length * sizeof *in);
    MPI_Put(in, length, MPI_DOUBLE, TARGET, 0, length, MPI_DOUBLE, window);
    MPI_Win_flush(TARGET, window);
}

static void read_target(void)
{
    MPI_Get(in, length, MPI_DOUBLE, TARGET, 0, length, MPI_DOUBLE, window);
    MPI_Win_flush(TARGET, window);
}

static void open_window(void)
{
    double *memory;
    MPI_Win_allocate((length + 7) / 8 * CACHE_LINE_BYTES, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &memory,
                     &window);
    MPI_Win_lock_all(0, window);
    if (!rank)
        clear_target();
}

static void close_window(void)
{
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
}

static void put(long stamp)
{
    out[0] = stamp;
    MPI_Put(out, length, MPI_DOUBLE, TARGET, 0, length, MPI_DOUBLE, window);
    MPI_Win_flush(TARGET, window);
}

static void puts_with_flush(long count)
{
    for (operations = 0; !rank && operations < count;)
        put(++operations);
}

/* Between nodes a library may return from a flush before the data has arrived. Reading it back cannot be put off. */
static void puts_read_back(long count)
{
    for (operations = 0; !rank && operations < count;) {
        put(++operations);
        read_target();
        CHECK(in[0] == operations);
    }
}

static void check_put(void)
{
    if (rank)
        return;
    read_target();
    CHECK(in[0] == operations);
    check_pattern(in, 0);
    clear_target();
}

static void fetch_and_adds(long count)
{
    for (operations = 0; !rank && operations < count; operations++) {
        long one = 1, before;
        MPI_Fetch_and_op(&one, &before, MPI_LONG, TARGET, 0, MPI_SUM, window);
        MPI_Win_flush(TARGET, window);
        CHECK(before == operations);
    }
}

static void reset_counter(void)
{
    if (!rank)
        clear_target();
}

static void accumulates(long count)
{
    for (operations = 0; !rank && operations < count; operations++) {
        MPI_Accumulate(out, length, MPI_DOUBLE, TARGET, 0, length, MPI_DOUBLE, MPI_SUM, window);
        MPI_Win_flush(TARGET, window);
    }
}

static void check_accumulated(void)
{
    if (rank)
        return;
    read_target();
    for (int i = 0; i < length; i++)
        CHECK_EQUAL(in[i], operations * pattern(0, i));
    clear_target();
}

const struct row window_rows[] = {
    {"put", 1, puts_with_flush, check_put, .open = open_window, .close = close_window},
    {"put-get-8", 1, puts_read_back, check_put, .open = open_window, .close = close_window},
    {"put-get-1m", 1 << 17, puts_read_back, check_put, .open = open_window, .close = close_window},
    {"fetch-add", 1, fetch_and_adds, reset_counter, .open = open_window, .close = close_window},
    {"accumulate-64k", 1 << 13, accumulates, check_accumulated, .open = open_window, .close = close_window},
    {0},
};
