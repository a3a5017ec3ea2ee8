/* Cartesian grids, numbered in row-major order. */
#include "libmpi/comm/construct.h"
#include "libmpi/comm/topologies.h"

static int count_nodes(const struct hf_comm *comm, int count, const int dims[], int *nodes)
{
    if (count < 0)
        return hf_bad_value(MPI_ERR_DIMS, "ndims", count, "at least 0");
    *nodes = 1;
    for (int i = 0; i < count; i++) {
        if (dims[i] < 1)
            return hf_bad_value(MPI_ERR_DIMS, "an element of dims", dims[i], "at least 1");
        if (dims[i] > comm->size / *nodes)
            return hf_fail(MPI_ERR_ARG, "dims make a grid larger than the communicator's size, %d", comm->size);
        *nodes *= dims[i];
    }
    return MPI_SUCCESS;
}

/* The difference in rank between neighbours along a dimension. */
static int stride_of(const struct hf_topology *grid, int dimension)
{
    int stride = 1;
    while (++dimension < grid->dimension_count)
        stride *= grid->extents[dimension];
    return stride;
}

static int coordinate_of(const struct hf_topology *grid, int rank, int dimension)
{
    return rank / stride_of(grid, dimension) % grid->extents[dimension];
}

/* Returns `coordinate` modulo the dimension's size, or -1 if it is out of range and the dimension is not periodic. */
static int wrap(const struct hf_topology *grid, int dimension, int64_t coordinate)
{
    int extent = grid->extents[dimension];
    if (!grid->periodic[dimension] && (coordinate < 0 || coordinate >= extent))
        return -1;
    return (int)((coordinate % extent + extent) % extent);
}

static int shifted(const struct hf_topology *grid, int rank, int dimension, int64_t distance)
{
    int from = coordinate_of(grid, rank, dimension), to = wrap(grid, dimension, from + distance);
    return to < 0 ? MPI_PROC_NULL : rank + (to - from) * stride_of(grid, dimension);
}

/* Gives `comm` a Cartesian topology that keeps dimension i if `remain[i]` is true. A NULL `remain` keeps them all. */
static int attach_grid(struct hf_comm *comm, int count, const int dims[], const int periods[], const int remain[])
{
    struct hf_topology *grid = hf_topology_attach(comm, MPI_CART);
    HF_TRY(hf_duplicate_ints(&grid->extents, NULL, count));
    HF_TRY(hf_duplicate_ints(&grid->periodic, NULL, count));
    for (int i = 0; i < count; i++) {
        if (remain && !remain[i])
            continue;
        grid->extents[grid->dimension_count] = dims[i];
        grid->periodic[grid->dimension_count++] = periods[i] != 0;
    }
    grid->in.count = grid->out.count = 2 * grid->dimension_count;
    HF_TRY(hf_duplicate_ints(&grid->in.ranks, NULL, grid->in.count));
    for (int i = 0; i < grid->in.count; i++)
        grid->in.ranks[i] = shifted(grid, comm->rank, i / 2, i % 2 ? 1 : -1);
    return hf_duplicate_ints(&grid->out.ranks, grid->in.ranks, grid->in.count);
}

int hf_cart_map(struct hf_comm *comm, int count, const int dims[], int *rank)
{
    int nodes = 0;
    HF_TRY(count_nodes(comm, count, dims, &nodes));
    *rank = comm->rank < nodes ? comm->rank : MPI_UNDEFINED;
    return MPI_SUCCESS;
}

int hf_cart_create(struct hf_comm *comm, int count, const int dims[], const int periods[], struct hf_comm **grid)
{
    int rank;
    HF_TRY(hf_cart_map(comm, count, dims, &rank));
    HF_TRY(hf_comm_split(comm, rank == MPI_UNDEFINED ? MPI_UNDEFINED : 0, rank, grid));
    return *grid ? hf_keep_unless(attach_grid(*grid, count, dims, periods, NULL), grid) : MPI_SUCCESS;
}

int hf_cart_sub(struct hf_comm *comm, const int remain[], struct hf_comm **part)
{
    const struct hf_topology *grid;
    HF_TRY(hf_topology_require(comm, MPI_CART, &grid));
    if (grid->dimension_count && !remain)
        return hf_null_argument(MPI_ERR_ARG, "remain_dims");
    int color = 0;
    for (int i = 0; i < grid->dimension_count; i++)
        if (!remain[i])
            color = color * grid->extents[i] + coordinate_of(grid, comm->rank, i);
    HF_TRY(hf_comm_split(comm, color, comm->rank, part));
    return hf_keep_unless(attach_grid(*part, grid->dimension_count, grid->extents, grid->periodic, remain), part);
}

int hf_cartdim_get(struct hf_comm *comm, int *count)
{
    const struct hf_topology *grid;
    HF_TRY(hf_topology_require(comm, MPI_CART, &grid));
    *count = grid->dimension_count;
    return MPI_SUCCESS;
}

int hf_cart_coords(struct hf_comm *comm, int rank, int room, int coordinates[])
{
    const struct hf_topology *grid;
    HF_TRY(hf_topology_require(comm, MPI_CART, &grid));
    if (room < grid->dimension_count)
        return hf_bad_value(MPI_ERR_ARG, "maxdims", room, "at least the number of dimensions");
    for (int i = 0; i < grid->dimension_count; i++)
        coordinates[i] = coordinate_of(grid, rank, i);
    return MPI_SUCCESS;
}

int hf_cart_get(struct hf_comm *comm, int room, int dims[], int periods[], int coordinates[])
{
    HF_TRY(hf_cart_coords(comm, comm->rank, room, coordinates));
    const struct hf_topology *grid = hf_topology_of(comm);
    hf_copy_ints(dims, grid->extents, grid->dimension_count);
    hf_copy_ints(periods, grid->periodic, grid->dimension_count);
    return MPI_SUCCESS;
}

int hf_cart_rank(struct hf_comm *comm, const int coordinates[], int *rank)
{
    const struct hf_topology *grid;
    HF_TRY(hf_topology_require(comm, MPI_CART, &grid));
    if (grid->dimension_count && !coordinates)
        return hf_null_argument(MPI_ERR_ARG, "coords");
    int result = 0;
    for (int i = 0; i < grid->dimension_count; i++) {
        int coordinate = wrap(grid, i, coordinates[i]);
        if (coordinate < 0)
            return hf_fail(MPI_ERR_ARG, "coords[%d] is %d, but must be from 0 to %d", i, coordinates[i],
                           grid->extents[i] - 1);
        result = result * grid->extents[i] + coordinate;
    }
    *rank = result;
    return MPI_SUCCESS;
}

int hf_cart_shift(struct hf_comm *comm, int direction, int distance, int *source, int *dest)
{
    const struct hf_topology *grid;
    HF_TRY(hf_topology_require(comm, MPI_CART, &grid));
    if (direction < 0 || direction >= grid->dimension_count)
        return hf_bad_value(MPI_ERR_ARG, "direction", direction, "a dimension of the grid");
    *source = shifted(grid, comm->rank, direction, -(int64_t)distance);
    *dest = shifted(grid, comm->rank, direction, distance);
    return MPI_SUCCESS;
}
