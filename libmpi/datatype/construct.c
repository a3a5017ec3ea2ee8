/* The datatype constructors: contiguous, vector, indexed, struct, resized and dup. */
#include <stdlib.h>

#include "libmpi/base/attribute.h"
#include "libmpi/datatype/calls.h"
#include "libmpi/datatype/recipe.h"

static struct hf_shape block_of(const struct hf_datatype *type, MPI_Count length)
{
    return hf_shape_repeat(hf_shape_of(type), length, type->extent);
}

int hf_type_contiguous(MPI_Count count, struct hf_datatype *old, struct hf_datatype **type, bool large)
{
    const struct hf_argument arguments[] = {HF_SCALAR_ARGUMENT(hf_count_slot(large), count)};
    return hf_type_make(block_of(old, count), HF_MADE_FROM(MPI_COMBINER_CONTIGUOUS, arguments, old), type);
}

int hf_type_vector(int combiner, MPI_Count count, MPI_Count length, MPI_Count stride, struct hf_datatype *old,
                   struct hf_datatype **type, bool large)
{
    if (length < 0)
        return hf_bad_value(MPI_ERR_ARG, "blocklength", length, "at least 0");
    bool in_bytes = combiner == MPI_COMBINER_HVECTOR;
    const struct hf_argument arguments[] = {
        HF_SCALAR_ARGUMENT(hf_count_slot(large), count),
        HF_SCALAR_ARGUMENT(hf_count_slot(large), length),
        HF_SCALAR_ARGUMENT(in_bytes ? hf_address_slot(large) : hf_count_slot(large), stride),
    };
    struct hf_shape shape =
        hf_shape_repeat(block_of(old, length), count, (__int128)stride * (in_bytes ? 1 : old->extent));
    return hf_type_make(shape, HF_MADE_FROM(combiner, arguments, old), type);
}

/* The arguments of MPI_Type_create_struct, or of one of the four indexed constructors. */
struct blocks {
    int combiner;
    bool large;
    MPI_Count count;
    struct hf_integers lengths, displacements;
    MPI_Count length_count, type_count; /* entries in `lengths` and `types`: `count`, or 1 if all blocks share one */
    struct hf_datatype *const *types;
};

static bool counts_in_bytes(int combiner)
{
    return combiner != MPI_COMBINER_INDEXED && combiner != MPI_COMBINER_INDEXED_BLOCK;
}

static MPI_Count length_at(const struct blocks *blocks, MPI_Count index)
{
    return hf_integer_at(blocks->lengths, blocks->length_count == 1 ? 0 : index);
}

/* Programs make indexed types afresh in each step, so the size and bounds are found once, and not for each block. */
static struct hf_shape_list span_of_indexed(const struct blocks *blocks, MPI_Count unit)
{
    const struct hf_datatype *old = blocks->types[0];
    __int128 count = 0, lowest = 0, highest = 0;
    for (MPI_Count i = 0; i < blocks->count; i++) {
        MPI_Count length = length_at(blocks, i);
        if (!length)
            continue;
        __int128 first = (__int128)hf_integer_at(blocks->displacements, i) * unit;
        __int128 last = first + (__int128)(length - 1) * old->extent;
        lowest = HF_MIN(count ? lowest : first, HF_MIN(first, last));
        highest = HF_MAX(count ? highest : first, HF_MAX(first, last));
        count += length;
    }
    return hf_shape_list_spanning(old, count, lowest, highest);
}

static struct hf_shape shape_of_blocks(const struct blocks *blocks)
{
    /* Reuse `block` while the type and length stay the same. Evenly spaced blocks can be stored as a strided loop
     * instead of a list only if they point to the same copy plan (the description of their bytes, see plan.h). */
    bool is_struct = blocks->combiner == MPI_COMBINER_STRUCT;
    MPI_Count unit = counts_in_bytes(blocks->combiner) ? 1 : blocks->types[0]->extent, block_length = 0;
    struct hf_shape_list list = is_struct ? (struct hf_shape_list){0} : span_of_indexed(blocks, unit);
    struct hf_shape block = {0};
    const struct hf_datatype *block_type = NULL;
    for (MPI_Count i = 0; i < blocks->count && !list.sum.error; i++) {
        const struct hf_datatype *old = blocks->types[is_struct ? i : 0];
        MPI_Count length = length_at(blocks, i), displacement = hf_integer_at(blocks->displacements, i);
        if (!is_struct && old->dense) {
            block.layout = (struct hf_layout){old->layout.offset, length * old->size, NULL};
        } else if (old != block_type || length != block_length) {
            hf_plan_release(block.layout.plan);
            block = block_of(block_type = old, block_length = length);
        }
        if (is_struct || block.error) {
            hf_shape_list_add_copy(&list, &block, displacement);
        } else if (block.layout.size) {
            struct hf_layout layout = block.layout;
            layout.offset = (MPI_Count)((__int128)displacement * unit + layout.offset);
            list.sum.error = hf_layout_list_add(&list.layouts, layout);
        }
    }
    hf_plan_release(block.layout.plan);
    return hf_shape_list_finish(&list);
}

static int make_blocks(struct blocks blocks, struct hf_datatype **type)
{
    for (MPI_Count i = 0; i < blocks.length_count; i++)
        if (hf_integer_at(blocks.lengths, i) < 0)
            return hf_fail(MPI_ERR_ARG, "the length of block %lld is %lld, but must be at least 0", (long long)i,
                           (long long)hf_integer_at(blocks.lengths, i));
    enum hf_slot slot = hf_count_slot(blocks.large);
    const struct hf_argument arguments[] = {
        HF_SCALAR_ARGUMENT(slot, blocks.count),
        {slot, blocks.length_count, blocks.lengths},
        {counts_in_bytes(blocks.combiner) ? hf_address_slot(blocks.large) : slot, blocks.count, blocks.displacements},
    };
    struct hf_construction construction = {blocks.combiner, arguments, HF_COUNT_OF(arguments), blocks.types,
                                           blocks.type_count};
    return hf_type_make(shape_of_blocks(&blocks), construction, type);
}

int hf_type_indexed(int combiner, MPI_Count count, struct hf_integers lengths, struct hf_integers displacements,
                    struct hf_datatype *old, struct hf_datatype **type, bool large)
{
    return make_blocks((struct blocks){combiner, large, count, lengths, displacements, count, 1, &old}, type);
}

int hf_type_indexed_block(int combiner, MPI_Count count, MPI_Count length, struct hf_integers displacements,
                          struct hf_datatype *old, struct hf_datatype **type, bool large)
{
    return make_blocks((struct blocks){combiner, large, count, HF_INTEGERS(&length), displacements, 1, 1, &old}, type);
}

int hf_type_create_struct(MPI_Count count, struct hf_integers lengths, struct hf_integers displacements,
                          const MPI_Datatype *handles, struct hf_datatype **type, bool large)
{
    struct hf_datatype **types = calloc((size_t)count + 1, sizeof *types);
    if (!types)
        return hf_out_of_memory((size_t)count * sizeof *types);
    int error = MPI_SUCCESS;
    for (MPI_Count i = 0; i < count && !error; i++)
        if (!(types[i] = hf_object_from(handles[i], HF_KIND_DATATYPE)))
            error = hf_fail(MPI_ERR_TYPE, "array_of_types[%lld] is not a datatype", (long long)i);
    if (!error)
        error = make_blocks(
            (struct blocks){MPI_COMBINER_STRUCT, large, count, lengths, displacements, count, count, types}, type);
    free(types);
    return error;
}

int hf_type_create_resized(struct hf_datatype *old, MPI_Count lower_bound, MPI_Count extent, struct hf_datatype **type,
                           bool large)
{
    const struct hf_argument arguments[] = {HF_SCALAR_ARGUMENT(hf_address_slot(large), lower_bound),
                                            HF_SCALAR_ARGUMENT(hf_address_slot(large), extent)};
    return hf_type_make(hf_shape_resize(hf_shape_of(old), lower_bound, extent),
                        HF_MADE_FROM(MPI_COMBINER_RESIZED, arguments, old), type);
}

int hf_type_dup(struct hf_datatype *old, struct hf_datatype **type)
{
    HF_TRY(hf_type_make(hf_shape_of(old), (struct hf_construction){MPI_COMBINER_DUP, NULL, 0, &old, 1}, type));
    (*type)->committed = old->committed;
    int error = hf_attributes_copy(&old->object, &(*type)->object);
    if (error) {
        hf_attributes_discard(&(*type)->object);
        hf_release(*type);
        *type = NULL;
    }
    return error;
}
