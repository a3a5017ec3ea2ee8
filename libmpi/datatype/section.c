#include "libmpi/datatype/section.h"

#include <stdlib.h>

#include "libmpi/datatype/calls.h"

enum { RUNS_AT_ONCE = 256 };

/* Contiguous rows of bytes, which the dimensions arrange. */
struct array {
    MPI_Count row_size;
    int dimensions;
    const MPI_Count *extents, *strides;
};

struct blocks {
    MPI_Count *lengths, *displacements;
    size_t count;
};

static bool find_row(const struct array *array, MPI_Count row, MPI_Count *displacement)
{
    *displacement = 0;
    for (int i = 0; i < array->dimensions; row /= array->extents[i++])
        *displacement += row % array->extents[i] * array->strides[i];
    return !row;
}

static bool add_run(struct blocks *blocks, const struct array *array, MPI_Count at, MPI_Count size)
{
    for (MPI_Count step, row; size; at += step, size -= step) {
        if (at < 0 || !find_row(array, at / array->row_size, &row))
            return false;
        MPI_Count into_row = at % array->row_size;
        size_t count = blocks->count;
        step = HF_MIN(size, array->row_size - into_row);
        *HF_APPEND(blocks->lengths, count) = step;
        *HF_APPEND(blocks->displacements, blocks->count) = row + into_row;
    }
    return true;
}

static int list_blocks(struct blocks *blocks, const struct array *array, struct hf_cursor data)
{
    struct iovec runs[RUNS_AT_ONCE];
    for (size_t count; (count = hf_cursor_runs(&data, SIZE_MAX, runs, RUNS_AT_ONCE));)
        for (size_t i = 0; i < count; i++)
            if (!add_run(blocks, array, (MPI_Count)runs[i].iov_base, (MPI_Count)runs[i].iov_len))
                return hf_fail(MPI_ERR_ARG, "the count and datatype reach outside the array");
    return MPI_SUCCESS;
}

static bool holds_whole(const struct blocks *blocks, const struct hf_datatype *basic)
{
    bool whole = basic && basic->dense;
    for (size_t i = 0; whole && i < blocks->count; i++)
        whole = blocks->lengths[i] % basic->size == 0;
    return whole;
}

static int make_type(struct blocks *blocks, struct hf_datatype *unit, struct hf_datatype **type)
{
    for (size_t i = 0; i < blocks->count; i++)
        blocks->lengths[i] /= unit->size;
    return hf_type_indexed(MPI_COMBINER_HINDEXED, (MPI_Count)blocks->count, HF_INTEGERS(blocks->lengths),
                           HF_INTEGERS(blocks->displacements), unit, type, true);
}

int hf_type_create_section(MPI_Count count, const struct hf_datatype *old, MPI_Count element_size, int dimensions,
                           const MPI_Count *extents, const MPI_Count *strides, int *same_signature,
                           struct hf_datatype **type)
{
    MPI_Count size = element_size, data_size;
    for (int i = 0; i < dimensions && size > 0; i++)
        if (__builtin_mul_overflow(size, extents[i], &size))
            size = 0;
    if (size < 1)
        return hf_fail(MPI_ERR_ARG, "element_size and array_of_extents must be at least 1, and fit in memory");
    if (count < 0 || __builtin_mul_overflow(count, old->size, &data_size))
        return hf_bad_value(MPI_ERR_COUNT, "count", count, "at least 0, and fit in memory");
    struct array array = {element_size, dimensions, extents, strides};
    for (; array.dimensions && *array.strides == array.row_size; array.dimensions--, array.strides++)
        array.row_size *= *array.extents++;
    struct blocks blocks = {0};
    int error = list_blocks(&blocks, &array, hf_cursor_of(NULL, count, old));
    *same_signature = holds_whole(&blocks, old->basic);
    if (!error)
        error = make_type(&blocks, *same_signature ? old->basic : HF_TYPE(MPI_BYTE), type);
    free(blocks.lengths);
    free(blocks.displacements);
    return error;
}
