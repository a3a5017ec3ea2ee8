#include "libmpi/datatype/remake.h"

#include <stdlib.h>

#include "libmpi/datatype/calls.h"
#include "libmpi/datatype/shape.h"
#include "proto/base/map.h"

struct remaking {
    hf_basic_sizer *sizer;
    const void *context;
    struct hf_map made; /* caches each type's rebuilt form, since a type may contain another many times */
};

/* The next unread entry in each of the three arrays that store a type's constructor arguments (hf_recipe). */
struct arguments {
    int *integers;
    MPI_Aint *addresses;
    MPI_Count *large;
};

static int *take_integers(struct arguments *left, MPI_Count count)
{
    return (left->integers += count) - count;
}

static struct hf_integers take(struct arguments *left, MPI_Count count, bool in_bytes)
{
    if (left->large)
        return (struct hf_integers){(left->large += count) - count, sizeof *left->large};
    if (in_bytes)
        return (struct hf_integers){count ? (left->addresses += count) - count : NULL, sizeof *left->addresses};
    return (struct hf_integers){take_integers(left, count), sizeof(int)};
}

static MPI_Count take_one(struct arguments *left, bool in_bytes)
{
    return hf_integer_at(take(left, 1, in_bytes), 0);
}

static int repeat_subarray(struct arguments *left, struct hf_datatype *old, struct hf_datatype **made)
{
    int dimensions = *take_integers(left, 1);
    struct hf_integers sizes = take(left, dimensions, false), subsizes = take(left, dimensions, false);
    struct hf_integers starts = take(left, dimensions, false);
    return hf_type_create_subarray(dimensions, sizes, subsizes, starts, *left->integers, old, made);
}

static int repeat_darray(struct arguments *left, struct hf_datatype *old, struct hf_datatype **made)
{
    const int *head = take_integers(left, 3), dimensions = head[2];
    struct hf_integers sizes = take(left, dimensions, false);
    const int *distributions = take_integers(left, dimensions), *lengths = take_integers(left, dimensions);
    const int *processes = take_integers(left, dimensions);
    return hf_type_create_darray(head[0], head[1], dimensions, sizes, distributions, lengths, processes,
                                 *left->integers, old, made);
}

static int repeat_blocks(int combiner, struct arguments *left, const MPI_Datatype *parts, struct hf_datatype **made)
{
    struct hf_datatype *old = (struct hf_datatype *)parts[0];
    bool one_length = combiner == MPI_COMBINER_INDEXED_BLOCK || combiner == MPI_COMBINER_HINDEXED_BLOCK;
    MPI_Count count = take_one(left, false);
    struct hf_integers lengths = take(left, one_length ? 1 : count, false);
    struct hf_integers places =
        take(left, count, combiner != MPI_COMBINER_INDEXED && combiner != MPI_COMBINER_INDEXED_BLOCK);
    if (combiner == MPI_COMBINER_STRUCT)
        return hf_type_create_struct(count, lengths, places, parts, made, true);
    if (one_length)
        return hf_type_indexed_block(combiner, count, hf_integer_at(lengths, 0), places, old, made, true);
    return hf_type_indexed(combiner, count, lengths, places, old, made, true);
}

/* Calls the constructor in `recipe` again, with the same arguments but with `parts` in place of its input datatypes. */
static int repeat_constructor(const struct hf_recipe *recipe, const MPI_Datatype *parts, struct hf_datatype **made)
{
    struct arguments left = {recipe->integers, recipe->addresses, recipe->large};
    struct hf_datatype *old = (struct hf_datatype *)parts[0];
    MPI_Count first, second;
    switch (recipe->combiner) {
    case MPI_COMBINER_NAMED:
        return hf_type_create_struct(2, HF_INTEGERS(((int[]){1, 1})), HF_INTEGERS(((MPI_Count[]){0, old->size})), parts,
                                     made, true);
    case MPI_COMBINER_DUP:
        return hf_type_dup(old, made);
    case MPI_COMBINER_CONTIGUOUS:
        return hf_type_contiguous(take_one(&left, false), old, made, true);
    case MPI_COMBINER_VECTOR:
    case MPI_COMBINER_HVECTOR:
        first = take_one(&left, false);
        second = take_one(&left, false);
        return hf_type_vector(recipe->combiner, first, second,
                              take_one(&left, recipe->combiner == MPI_COMBINER_HVECTOR), old, made, true);
    case MPI_COMBINER_RESIZED:
        first = take_one(&left, true);
        return hf_type_create_resized(old, first, take_one(&left, true), made, true);
    case MPI_COMBINER_SUBARRAY:
        return repeat_subarray(&left, old, made);
    case MPI_COMBINER_DARRAY:
        return repeat_darray(&left, old, made);
    default:
        return repeat_blocks(recipe->combiner, &left, parts, made);
    }
}

static int remake(struct remaking *remaking, const struct hf_datatype *type, struct hf_datatype **made);

static int remake_from_parts(struct remaking *remaking, const struct hf_recipe *recipe, struct hf_datatype **made)
{
    MPI_Datatype *parts = calloc((size_t)recipe->type_count + 1, sizeof *parts);
    if (!parts)
        return hf_out_of_memory((size_t)recipe->type_count * sizeof *parts);
    int error = MPI_SUCCESS;
    for (MPI_Count i = 0; i < recipe->type_count && !error; i++) {
        struct hf_datatype *part = NULL;
        error = remake(remaking, recipe->types[i], &part);
        parts[i] = (MPI_Datatype)part;
    }
    if (!error)
        error = repeat_constructor(recipe, parts, made);
    free(parts);
    return error;
}

/* Rebuilds `type` with the new sizes of basic types, or returns the cached result. `remaking->made` owns the result. */
static int remake(struct remaking *remaking, const struct hf_datatype *type, struct hf_datatype **made)
{
    if ((*made = hf_map_get(&remaking->made, (uintptr_t)type)))
        return MPI_SUCCESS;
    if (hf_type_is_predefined(type) && !type->recipe.type_count) {
        struct hf_shape basic = {.elements = 1};
        HF_TRY(remaking->sizer(type, remaking->context, &basic.layout.size));
        HF_TRY(hf_type_from_shape(basic, made));
    } else {
        HF_TRY(remake_from_parts(remaking, &type->recipe, made));
    }
    hf_map_put(&remaking->made, (uintptr_t)type, *made);
    return MPI_SUCCESS;
}

int hf_type_remake(const struct hf_datatype *type, hf_basic_sizer *sizer, const void *context,
                   struct hf_datatype **remade)
{
    struct remaking remaking = {.sizer = sizer, .context = context};
    int error = remake(&remaking, type, remade);
    *remade = error ? NULL : hf_retain(*remade);
    HF_MAP_EACH (part, &remaking.made, struct hf_datatype)
        hf_release(part);
    hf_map_clear(&remaking.made);
    return error;
}
