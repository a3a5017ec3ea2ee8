/* Patterns of collectives and windows in applications, with changing roots, counts and objects. */
#include "tests/bench/measure.h"

enum { MOST_RANKS = 64 };

static int counts[MOST_RANKS], places[MOST_RANKS], their_counts[MOST_RANKS];
static MPI_Comm ring;
static MPI_Win window;
static MPI_Group partner;

static void changing_roots(long count)
{
    for (long i = 0; i < count; i++) {
        int root = (int)(i % size), each = length / size;
        out[0] = (double)i;
        MPI_Bcast(out, each, MPI_DOUBLE, root, MPI_COMM_WORLD);
        MPI_Reduce(out, in, each, MPI_DOUBLE, MPI_SUM, (root + 1) % size, MPI_COMM_WORLD);
        MPI_Gather(out, each, MPI_DOUBLE, in, each, MPI_DOUBLE, root, MPI_COMM_WORLD);
        MPI_Scatter(in, each, MPI_DOUBLE, out, each, MPI_DOUBLE, root, MPI_COMM_WORLD);
        CHECK(out[0] == i);
    }
}

/* From a quarter of a rank's share of the buffers up to all of it. */
static int uneven_count(long seed)
{
    return length / size * (int)(seed % 4 + 1) / 4;
}

static void redistributions(long count)
{
    for (long i = 0; i < count; i++) {
        for (int to = 0; to < size; to++) {
            counts[to] = uneven_count(i + rank + 3L * to);
            out[places[to] = to * (length / size)] = (double)i;
        }
        MPI_Alltoall(counts, 1, MPI_INT, their_counts, 1, MPI_INT, MPI_COMM_WORLD);
        MPI_Alltoallv(out, counts, places, MPI_DOUBLE, in, their_counts, places, MPI_DOUBLE, MPI_COMM_WORLD);
        CHECK(in[0] == i && in[places[size - 1]] == i);
    }
}

static void uneven_gathers(long count)
{
    for (long i = 0; i < count; i++) {
        for (int from = 0, place = 0; from < size; place += counts[from++]) {
            counts[from] = uneven_count(i + from);
            places[from] = place;
        }
        out[0] = (double)i;
        MPI_Allgatherv(out, counts[rank], MPI_DOUBLE, in, counts, places, MPI_DOUBLE, MPI_COMM_WORLD);
        CHECK(in[0] == i && in[places[size - 1]] == i);
    }
}

static void scattered_sums(long count)
{
    for (long i = 0, each = length / size; i < count; i++) {
        out[rank * each] = (double)i;
        MPI_Reduce_scatter_block(out, in, (int)each, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
        CHECK(in[0] <= i);
    }
}

static void time_steps(long count)
{
    for (long i = 0; i < count; i++) {
        struct {
            double value;
            int rank;
        } least = {(double)((rank + i) % size), rank};
        long one = 1, before = 0;
        MPI_Allreduce(MPI_IN_PLACE, &least, 1, MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD);
        MPI_Exscan(&one, &before, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
        MPI_Bcast(&one, 1, MPI_LONG, least.rank, MPI_COMM_WORLD);
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK(least.value == 0 && (!rank || before == rank));
    }
}

static void nonblocking_sums(long count)
{
    for (long i = 0; i < count; i++) {
        MPI_Request requests[2];
        out[0] = out[length / 2] = (double)i;
        MPI_Iallreduce(out, in, length / 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &requests[0]);
        MPI_Iallreduce(out + length / 2, in + length / 2, length / 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD,
                       &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK(in[0] == i * size && in[length / 2] == i);
    }
}

static void open_ring(void)
{
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, (int[]){1}, 0, &ring);
}

static void neighbour_exchanges(long count)
{
    for (long i = 0; i < count; i++) {
        out[0] = out[length / 2] = (double)i;
        MPI_Neighbor_alltoall(out, length / 2, MPI_DOUBLE, in, length / 2, MPI_DOUBLE, ring);
        CHECK(in[0] == i && in[length / 2] == i);
    }
}

static void close_ring(void)
{
    MPI_Comm_free(&ring);
}

static void duplicates(long count)
{
    for (long i = 0; i < count; i++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &ring);
        MPI_Barrier(ring);
        MPI_Comm_free(&ring);
    }
}

static void open_window(void)
{
    MPI_Group world;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, (int[]){rank ^ 1}, &partner);
    MPI_Group_free(&world);
    MPI_Win_create(in, length * (MPI_Aint)sizeof *in, sizeof *in, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
}

static void close_window(void)
{
    MPI_Win_free(&window);
    MPI_Group_free(&partner);
}

static void created_windows(long count)
{
    for (long i = 0; i < count; i++) {
        MPI_Win_create(in, length * (MPI_Aint)sizeof *in, sizeof *in, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
        MPI_Win_free(&window);
    }
}

static void allocated_windows(long count)
{
    for (long i = 0; i < count; i++) {
        double *memory;
        MPI_Win_allocate(length * (MPI_Aint)sizeof *in, sizeof *in, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
        memory[0] = 1;
        MPI_Win_free(&window);
    }
}

/* Steps alternate between the window's halves, so that a rank can read one while the other is written. */
static void put_half(long step)
{
    out[0] = (double)step;
    MPI_Put(out, length / 2, MPI_DOUBLE, rank ^ 1, step % 2 * (length / 2), length / 2, MPI_DOUBLE, window);
}

static void fenced_puts(long count)
{
    MPI_Win_fence(0, window);
    for (long i = 0; i < count; i++) {
        put_half(i);
        MPI_Win_fence(0, window);
        CHECK(in[i % 2 * (length / 2)] == i);
    }
}

static void posted_puts(long count)
{
    for (long i = 0; i < count; i++) {
        MPI_Win_post(partner, 0, window);
        MPI_Win_start(partner, 0, window);
        put_half(i);
        MPI_Win_complete(window);
        MPI_Win_wait(window);
        CHECK(in[i % 2 * (length / 2)] == i);
    }
}

static void locked_gets(long count)
{
    for (long i = 0; !rank && i < count; i++) {
        out[length - 1] = 0;
        MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window);
        MPI_Get(out, length, MPI_DOUBLE, 1, 0, length, MPI_DOUBLE, window);
        MPI_Win_unlock(1, window);
        CHECK(out[length - 1] == -1);
    }
}

static void open_dynamic(void)
{
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
}

static void attachments(long count)
{
    for (long i = 0; i < count; i++) {
        for (int region = 0; region < length; region += 2)
            MPI_Win_attach(window, &in[region], sizeof *in);
        for (int region = 0; region < length; region += 2)
            MPI_Win_detach(window, &in[region]);
    }
}

static void close_dynamic(void)
{
    MPI_Win_free(&window);
}

const struct row phase_rows[] = {
    {"roots", .run = changing_roots},
    {"alltoallv", .run = redistributions},
    {"allgatherv", .run = uneven_gathers},
    {"reduce-scatter", .run = scattered_sums},
    {"time-step", .run = time_steps},
    {"iallreduce", .run = nonblocking_sums},
    {"neighbours", .run = neighbour_exchanges, .open = open_ring, .close = close_ring},
    {"dup", .run = duplicates},
    {"win-create", .run = created_windows},
    {"win-allocate", .run = allocated_windows},
    {"fence", .run = fenced_puts, .open = open_window, .close = close_window},
    {"pscw", .run = posted_puts, .open = open_window, .close = close_window},
    {"lock-get", .run = locked_gets, .open = open_window, .close = close_window},
    {"attach", .run = attachments, .open = open_dynamic, .close = close_dynamic},
    {0},
};
