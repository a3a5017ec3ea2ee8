/* Grids, graphs and distributed graphs, against plain arithmetic. */
// RUN: -n 1
// RUN: -n 7 --virtual-nodes 2
#include <limits.h>

#include "tests/mpi/comm/common.h"

static int rank, size;

static int kind_of(MPI_Comm comm)
{
    int kind;
    CHECK_OK(MPI_Topo_test(comm, &kind));
    return kind;
}

/* The least difference between the largest and the smallest of `count` factors, of which none is above `limit`. */
static int least_spread(int number, int count, int limit, int largest)
{
    if (count == 1)
        return number > limit ? INT_MAX : largest ? largest - number : 0;
    int best = INT_MAX;
    for (int factor = 1; factor <= limit && factor <= number; factor++) {
        int spread =
            number % factor ? INT_MAX : least_spread(number / factor, count - 1, factor, largest ? largest : factor);
        best = spread < best ? spread : best;
    }
    return best;
}

static int spread_of_dims(int nodes, int count)
{
    int dims[40] = {0}, product = 1;
    CHECK_OK(MPI_Dims_create(nodes, count, dims));
    for (int i = 0; i < count; product *= dims[i++])
        CHECK(!i || dims[i] <= dims[i - 1]);
    CHECK_EQUAL(product, nodes);
    return dims[0] - dims[count - 1];
}

static void test_dims(void)
{
    for (int nodes = 1; nodes <= 1000; nodes++)
        for (int count = 1; count <= 5; count++)
            CHECK_EQUAL(spread_of_dims(nodes, count), least_spread(nodes, count, nodes, 0));
    for (int count = 1; count <= 40; count++)
        spread_of_dims(2095133040, count); /* the int with the most divisors */
    CHECK_EQUAL(spread_of_dims(INT_MAX, 3), INT_MAX - 1);
    CHECK_EQUAL(spread_of_dims(1 << 30, 30), 0);
    int dims[] = {0, 3, 0}, tie[3] = {0};
    CHECK_OK(MPI_Dims_create(5040, 3, tie));
    CHECK(tie[0] == 21 && tie[1] == 16 && tie[2] == 15);
    CHECK_EQUAL(MPI_Dims_create(7, 3, dims), MPI_ERR_DIMS);
    CHECK_OK(MPI_Dims_create(6, 3, dims));
    CHECK(dims[0] == 2 && dims[1] == 3 && dims[2] == 1);
    CHECK_EQUAL(MPI_Dims_create(12, 3, dims), MPI_ERR_DIMS);
}

static void test_grid(void)
{
    MPI_Comm made, grid, part;
    CHECK_EQUAL(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){65536, 65536}, (int[]){0, 0}, 0, &made), MPI_ERR_ARG);
    CHECK_OK(MPI_Cart_create(MPI_COMM_WORLD, 2, (int[]){2, 3}, (int[]){0, 7}, 1, &made));
    CHECK_EQUAL(made == MPI_COMM_NULL, rank >= 6);
    if (rank >= 6)
        return;
    CHECK_OK(MPI_Comm_dup(made, &grid));
    CHECK_OK(MPI_Comm_free(&made));
    CHECK_EQUAL(kind_of(grid), MPI_CART);
    int row = rank / 3, column = rank % 3, dims[2], periods[2], at[2], source, dest, count;
    CHECK_OK(MPI_Cart_get(grid, 2, dims, periods, at));
    CHECK(dims[0] == 2 && dims[1] == 3 && !periods[0] && periods[1] && at[0] == row && at[1] == column);
    CHECK_OK(MPI_Cart_rank(grid, (int[]){1, -4}, &source));
    CHECK_EQUAL(source, 5);
    CHECK_EQUAL(MPI_Cart_rank(grid, (int[]){2, 0}, &source), MPI_ERR_ARG);
    CHECK_OK(MPI_Cart_shift(grid, 0, 1, &source, &dest));
    CHECK(source == (row ? column : MPI_PROC_NULL) && dest == (row ? MPI_PROC_NULL : rank + 3));
    CHECK_OK(MPI_Cart_shift(grid, 1, INT_MIN, &source, &dest));
    CHECK(source == row * 3 + (column + 2) % 3 && dest == row * 3 + (column + 1) % 3);
    CHECK_EQUAL(MPI_Graphdims_get(grid, &count, &count), MPI_ERR_TOPOLOGY);

    CHECK_OK(MPI_Cart_sub(grid, (int[]){1, 0}, &part));
    CHECK_OK(MPI_Cart_get(part, 2, dims, periods, at));
    CHECK(dims[0] == 2 && !periods[0] && at[0] == row);
    check_peers_and_free(part, 2, (int[]){column, column + 3});
    CHECK_OK(MPI_Cart_sub(grid, (int[]){0, 0}, &part));
    CHECK_OK(MPI_Cartdim_get(part, &count));
    CHECK_EQUAL(count, 0);
    check_peers_and_free(part, 1, &rank);
    CHECK_OK(MPI_Comm_split(grid, 0, 0, &part));
    CHECK_EQUAL(kind_of(part), MPI_UNDEFINED);
    CHECK_OK(MPI_Comm_free(&part));
    CHECK_OK(MPI_Comm_free(&grid));
}

static void test_graph(void)
{
    const int index[] = {3, 3, 5}, edges[] = {2, 0, 2, 0, 0};
    MPI_Comm graph;
    CHECK_EQUAL(MPI_Graph_create(MPI_COMM_WORLD, 2, index, edges, 0, &graph), MPI_ERR_RANK);
    CHECK_OK(MPI_Graph_create(MPI_COMM_WORLD, 3, index, edges, 0, &graph));
    CHECK_EQUAL(graph == MPI_COMM_NULL, rank >= 3);
    if (rank >= 3)
        return;
    int nodes, count, got_index[3], got[5];
    CHECK_EQUAL(kind_of(graph), MPI_GRAPH);
    CHECK_OK(MPI_Graphdims_get(graph, &nodes, &count));
    CHECK(nodes == 3 && count == 5);
    CHECK_OK(MPI_Graph_get(graph, 3, 5, got_index, got));
    CHECK(!memcmp(got_index, index, sizeof index) && !memcmp(got, edges, sizeof edges));
    CHECK_OK(MPI_Graph_neighbors_count(graph, 1, &count));
    CHECK_EQUAL(count, 0);
    CHECK_OK(MPI_Graph_neighbors(graph, 2, 1, got + 1));
    CHECK(got[1] == 0 && got[2] == 2);
    check_peers_and_free(graph, 3, (int[]){0, 1, 2});
}

/* 0 where there is no edge. */
static int weight_of(int from, int to)
{
    return (from * 5 + to * 3) % 4 == 1 ? 0 : 1 + from * MOST_RANKS + to;
}

static void test_distributed_graph(void)
{
    /* Each edge is given by some rank that it need not touch. */
    int sources[MOST_RANKS], degrees[MOST_RANKS], destinations[MOST_RANKS], weights[2][MOST_RANKS], count = 0;
    for (int from = 0; from < size; from++) {
        int to = (rank + 2 * from) % size;
        sources[from] = from;
        degrees[from] = weight_of(from, to) != 0;
        destinations[count] = to;
        weights[0][count] = weight_of(from, to);
        count += degrees[from];
    }
    MPI_Comm graph;
    CHECK_OK(MPI_Dist_graph_create(MPI_COMM_WORLD, size, sources, degrees, destinations, weights[0], MPI_INFO_NULL, 1,
                                   &graph));
    CHECK_EQUAL(kind_of(graph), MPI_DIST_GRAPH);
    int in, out, weighted, in_seen = 0, out_seen = 0;
    CHECK_OK(MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted));
    CHECK_OK(MPI_Dist_graph_neighbors(graph, in, sources, weights[0], out, destinations, weights[1]));
    for (int other = 0; other < size; other++) {
        if (weight_of(other, rank))
            CHECK(sources[in_seen] == other && weights[0][in_seen++] == weight_of(other, rank));
        if (weight_of(rank, other))
            CHECK(destinations[out_seen] == other && weights[1][out_seen++] == weight_of(rank, other));
    }
    CHECK(weighted && in == in_seen && out == out_seen);
    CHECK_OK(MPI_Comm_free(&graph));

    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    CHECK_OK(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, (int[]){previous, rank}, MPI_UNWEIGHTED, 2,
                                            (int[]){next, rank}, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph));
    CHECK_OK(MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted));
    CHECK(in == 2 && out == 2 && !weighted);
    CHECK_OK(MPI_Dist_graph_neighbors(graph, 2, sources, MPI_UNWEIGHTED, 2, destinations, MPI_UNWEIGHTED));
    CHECK(sources[0] == previous && sources[1] == rank && destinations[0] == next && destinations[1] == rank);
    CHECK_OK(MPI_Comm_free(&graph));

    CHECK_OK(MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 0, NULL, MPI_WEIGHTS_EMPTY, 0, NULL, MPI_WEIGHTS_EMPTY,
                                            MPI_INFO_NULL, 0, &graph));
    CHECK_OK(MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted));
    CHECK(!in && !out && weighted);
    CHECK_OK(MPI_Comm_free(&graph));
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    if (size == 1) {
        test_dims();
    } else {
        test_grid();
        test_graph();
    }
    test_distributed_graph();
    return finish();
}
