/* The constructors for parts of multidimensional arrays. */
#include "libmpi/datatype/calls.h"
#include "libmpi/datatype/recipe.h"

static int bad_entry(const char *name, int dimension, MPI_Count value, const char *expected)
{
    return hf_fail(MPI_ERR_ARG, "array_of_%s[%d] is %lld, but must be %s", name, dimension, (long long)value, expected);
}

static int check_array(int dimensions, int order)
{
    if (dimensions < 1)
        return hf_bad_value(MPI_ERR_ARG, "ndims", dimensions, "at least 1");
    if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
        return hf_bad_value(MPI_ERR_ARG, "order", order, "MPI_ORDER_C or MPI_ORDER_FORTRAN");
    return MPI_SUCCESS;
}

/* Returns the dimension that is `step` places from the fastest-varying one. Types are built from that one outwards. */
static int dimension_at(int step, int dimensions, int order)
{
    return order == MPI_ORDER_C ? dimensions - 1 - step : step;
}

/* Resizes the type map `shape` to span a whole array dimension: `size` elements of `*extent` bytes each. Sets `*extent`
 * to that new extent. */
static struct hf_shape span(struct hf_shape shape, MPI_Count size, MPI_Count *extent)
{
    shape = hf_shape_resize(shape, 0, (__int128)size * *extent);
    *extent = shape.upper_marker;
    return shape;
}

int hf_type_create_subarray(int dimensions, struct hf_integers sizes, struct hf_integers subsizes,
                            struct hf_integers starts, int order, struct hf_datatype *old, struct hf_datatype **type)
{
    HF_TRY(check_array(dimensions, order));
    for (int i = 0; i < dimensions; i++) {
        MPI_Count size = hf_integer_at(sizes, i), subsize = hf_integer_at(subsizes, i),
                  start = hf_integer_at(starts, i);
        if (size < 1)
            return bad_entry("sizes", i, size, "at least 1");
        /* Accept a subsize of 0. The standard requires at least 1, but programs pass 0 for a process with no data. */
        if (subsize < 0 || subsize > size)
            return bad_entry("subsizes", i, subsize, "from 0 to the size");
        if (start < 0 || start > size - subsize)
            return bad_entry("starts", i, start, "from 0 to the size less the subsize");
    }
    struct hf_shape shape = hf_shape_of(old);
    MPI_Count extent = old->extent;
    for (int step = 0; step < dimensions; step++) {
        int i = dimension_at(step, dimensions, order);
        shape = hf_shape_repeat(shape, hf_integer_at(subsizes, i), extent);
        shape = hf_shape_shift(shape, (__int128)hf_integer_at(starts, i) * extent);
        shape = span(shape, hf_integer_at(sizes, i), &extent);
    }
    enum hf_slot slot = hf_count_slot(sizes.width > sizeof(int));
    const struct hf_argument arguments[] = {
        HF_SCALAR_ARGUMENT(HF_SLOT_INTEGER, dimensions),
        {slot, dimensions, sizes},
        {slot, dimensions, subsizes},
        {slot, dimensions, starts},
        HF_SCALAR_ARGUMENT(HF_SLOT_INTEGER, order),
    };
    return hf_type_make(shape, HF_MADE_FROM(MPI_COMBINER_SUBARRAY, arguments, old), type);
}

static int given_length(int argument)
{
    return argument == MPIX_DISTRIBUTE_DARG_19 ? 19 : argument;
}

static int check_distribution(int i, MPI_Count size, int distribution, int argument, int processes)
{
    if (size < 1)
        return bad_entry("gsizes", i, size, "at least 1");
    if (processes < 1)
        return bad_entry("psizes", i, processes, "at least 1");
    if (distribution == MPI_DISTRIBUTE_NONE)
        return MPI_SUCCESS;
    if (distribution != MPI_DISTRIBUTE_BLOCK && distribution != MPI_DISTRIBUTE_CYCLIC)
        return bad_entry("distribs", i, distribution, "MPI_DISTRIBUTE_BLOCK, _CYCLIC or _NONE");
    if (argument == MPI_DISTRIBUTE_DFLT_DARG)
        return MPI_SUCCESS;
    argument = given_length(argument);
    if (argument < 1)
        return bad_entry("dargs", i, argument, "at least 1, or MPI_DISTRIBUTE_DFLT_DARG");
    if (distribution == MPI_DISTRIBUTE_BLOCK && (MPI_Count)argument * processes < size)
        return bad_entry("dargs", i, argument, "large enough for one block a process to cover the dimension");
    return MPI_SUCCESS;
}

/* Returns the block length with which MPI_DISTRIBUTE_BLOCK, _CYCLIC or _NONE can be treated as block-cyclic. */
static MPI_Count block_length(MPI_Count size, int distribution, int argument, int processes)
{
    if (distribution == MPI_DISTRIBUTE_NONE)
        return size;
    if (argument != MPI_DISTRIBUTE_DFLT_DARG)
        return given_length(argument);
    return distribution == MPI_DISTRIBUTE_CYCLIC ? 1 : (size - 1) / processes + 1;
}

/* Returns the type map of the elements that the process at `coordinate` owns, when a dimension of `size` elements is
 * distributed over `processes` processes, cyclically in blocks of `length`. The last block may be short. */
static struct hf_shape deal(struct hf_shape cell, MPI_Count extent, MPI_Count size, MPI_Count length, int processes,
                            int coordinate)
{
    MPI_Count whole = size / length, mine = whole / processes + (coordinate < whole % processes);
    MPI_Count rest = coordinate == whole % processes ? size % length : 0;
    struct hf_shape_list list = {.sum.basic = cell.basic};
    if (mine) {
        struct hf_shape block = hf_shape_repeat(hf_shape_copy(&cell), length, extent);
        __int128 stride = mine > 1 ? (__int128)(length * processes) * extent : 0;
        hf_shape_list_add(&list, hf_shape_repeat(block, mine, stride), (__int128)(length * coordinate) * extent);
    }
    hf_shape_list_add(&list, hf_shape_repeat(cell, rest, extent), (__int128)(whole * length) * extent);
    return hf_shape_list_finish(&list);
}

int hf_type_create_darray(int size, int rank, int dimensions, struct hf_integers sizes, const int *distributions,
                          const int *block_lengths, const int *processes, int order, struct hf_datatype *old,
                          struct hf_datatype **type)
{
    HF_TRY(check_array(dimensions, order));
    if (size < 1)
        return hf_bad_value(MPI_ERR_ARG, "size", size, "at least 1");
    if (rank < 0 || rank >= size)
        return hf_bad_value(MPI_ERR_RANK, "rank", rank, "at least 0, and less than size");
    MPI_Count grid = 1;
    for (int i = 0; i < dimensions && grid <= size; grid *= processes[i++])
        HF_TRY(check_distribution(i, hf_integer_at(sizes, i), distributions[i], block_lengths[i], processes[i]));
    if (grid != size)
        return hf_bad_value(MPI_ERR_ARG, "size", size, "the product of array_of_psizes");

    struct hf_shape shape = hf_shape_of(old);
    MPI_Count extent = old->extent;
    for (int step = 0, done = 1; step < dimensions; step++) {
        /* The grid of processes is in row-major order, whatever the array's order is. */
        int i = dimension_at(step, dimensions, order);
        int coordinate = rank / (order == MPI_ORDER_C ? done : size / done / processes[i]) % processes[i];
        done *= processes[i];
        MPI_Count cells = hf_integer_at(sizes, i);
        MPI_Count length = block_length(cells, distributions[i], block_lengths[i], processes[i]);
        shape = deal(shape, extent, cells, length, processes[i], coordinate);
        shape = span(shape, cells, &extent);
    }
    const struct hf_argument arguments[] = {
        HF_SCALAR_ARGUMENT(HF_SLOT_INTEGER, size),
        HF_SCALAR_ARGUMENT(HF_SLOT_INTEGER, rank),
        HF_SCALAR_ARGUMENT(HF_SLOT_INTEGER, dimensions),
        {hf_count_slot(sizes.width > sizeof(int)), dimensions, sizes},
        {HF_SLOT_INTEGER, dimensions, HF_INTEGERS(distributions)},
        {HF_SLOT_INTEGER, dimensions, HF_INTEGERS(block_lengths)},
        {HF_SLOT_INTEGER, dimensions, HF_INTEGERS(processes)},
        HF_SCALAR_ARGUMENT(HF_SLOT_INTEGER, order),
    };
    return hf_type_make(shape, HF_MADE_FROM(MPI_COMBINER_DARRAY, arguments, old), type);
}
