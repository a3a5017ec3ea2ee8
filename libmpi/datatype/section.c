#include "libmpi/datatype/section.h"

#include <stdlib.h>

#include "libmpi/datatype/calls.h"

enum { RUNS_AT_ONCE = 256, SHORTEST_VECTOR = 16 };

/* A strided array: contiguous rows of `row_size` bytes, placed by `extents` and `strides`. */
struct array {
    MPI_Count row_size;
    int dimensions;
    const MPI_Count *extents, *strides;
};

/* `count` blocks of `length` bytes each, `stride` bytes apart, starting at `displacement`. */
struct vector {
    MPI_Count displacement, length, count, stride;
};

struct blocks {
    struct vector *vectors;
    size_t count;
};

/* The arguments of MPI_Type_create_struct. */
struct members {
    MPI_Count *lengths, *displacements;
    MPI_Datatype *types;
    size_t count;
};

static bool find_row(const struct array *array, MPI_Count row, MPI_Count *displacement)
{
    *displacement = 0;
    for (int i = 0; i < array->dimensions; row /= array->extents[i++])
        *displacement += row % array->extents[i] * array->strides[i];
    return !row;
}

static void add_vector(struct blocks *blocks, struct vector next)
{
    struct vector *last = blocks->count ? &blocks->vectors[blocks->count - 1] : NULL;
    bool is_alike = last && next.count == 1 && next.length == last->length;
    if (is_alike && last->count == 1)
        last->stride = next.displacement - last->displacement;
    if (is_alike && next.displacement == last->displacement + last->count * last->stride)
        last->count++;
    else
        *HF_APPEND(blocks->vectors, blocks->count) = next;
}

static bool add_run(struct blocks *blocks, const struct array *array, MPI_Count at, MPI_Count size)
{
    while (size) {
        MPI_Count row = at / array->row_size, into_row = at % array->row_size;
        struct vector next = {.length = HF_MIN(size, array->row_size - into_row), .count = 1};
        if (at < 0 || !find_row(array, row, &next.displacement))
            return false;
        next.displacement += into_row;
        if (!into_row && size > array->row_size && array->dimensions) {
            next.count = HF_MIN(size / array->row_size, *array->extents - row % *array->extents);
            next.stride = *array->strides;
        }
        add_vector(blocks, next);
        at += next.count * next.length;
        size -= next.count * next.length;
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
        whole = blocks->vectors[i].length % basic->size == 0;
    return whole;
}

static void add_member(struct members *members, MPI_Count length, MPI_Count displacement, struct hf_datatype *type)
{
    size_t lengths = members->count, displacements = members->count;
    *HF_APPEND(members->lengths, lengths) = length;
    *HF_APPEND(members->displacements, displacements) = displacement;
    *HF_APPEND(members->types, members->count) = hf_handle_of(type, MPI_DATATYPE_NULL);
}

static int make_type(const struct blocks *blocks, struct hf_datatype *unit, struct hf_datatype **type)
{
    struct members members = {0};
    struct hf_datatype **parts = NULL, *part;
    size_t part_count = 0;
    int error = MPI_SUCCESS;
    for (size_t i = 0; i < blocks->count && !error; i++) {
        struct vector vector = blocks->vectors[i];
        MPI_Count length = vector.length / unit->size;
        if (vector.count < SHORTEST_VECTOR) {
            for (MPI_Count k = 0; k < vector.count; k++)
                add_member(&members, length, vector.displacement + k * vector.stride, unit);
            continue;
        }
        error = hf_type_vector(MPI_COMBINER_HVECTOR, vector.count, length, vector.stride, unit, &part, true);
        if (!error)
            add_member(&members, 1, vector.displacement, *HF_APPEND(parts, part_count) = part);
    }
    if (!error)
        error = hf_type_create_struct((MPI_Count)members.count, HF_INTEGERS(members.lengths),
                                      HF_INTEGERS(members.displacements), members.types, type, true);
    while (part_count)
        hf_type_free(&parts[--part_count]);
    free(parts);
    free(members.lengths);
    free(members.displacements);
    free(members.types);
    return error;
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
    int error = list_blocks(&blocks, &array, hf_cursor_on_host(NULL, count, old));
    *same_signature = holds_whole(&blocks, old->basic);
    if (!error)
        error = make_type(&blocks, *same_signature ? old->basic : HF_TYPE(MPI_BYTE), type);
    free(blocks.vectors);
    return error;
}
