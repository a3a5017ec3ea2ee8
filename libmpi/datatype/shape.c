#include "libmpi/datatype/shape.h"

#include <stdlib.h>

/* Freed type objects are cached, because MPI-IO makes and frees a few types in every call. */
enum { SPARE_LIMIT = 64 };

static struct hf_datatype *spares[SPARE_LIMIT];
static size_t spare_count;

struct hf_shape hf_shape_of(const struct hf_datatype *type)
{
    return (struct hf_shape){
        .layout = hf_layout_retain(type->layout),
        .elements = type->elements,
        .external_size = type->external_size,
        .alignment = type->alignment,
        .padding = type->marked ? 0 : type->extent - type->true_extent,
        .basic = type->basic,
        .marked = type->marked,
        .lower_marker = type->lower_bound,
        .upper_marker = type->lower_bound + type->extent,
    };
}

struct hf_shape hf_shape_copy(const struct hf_shape *shape)
{
    hf_layout_retain(shape->layout);
    return *shape;
}

static int move_markers(struct hf_shape *shape, __int128 lower_by, __int128 upper_by)
{
    if (!shape->marked)
        return MPI_SUCCESS;
    HF_TRY(hf_narrow_count(shape->lower_marker + lower_by, &shape->lower_marker));
    return hf_narrow_count(shape->upper_marker + upper_by, &shape->upper_marker);
}

struct hf_shape hf_shape_shift(struct hf_shape shape, __int128 displacement)
{
    if (!shape.error)
        shape.error = hf_layout_shift(&shape.layout, displacement);
    if (!shape.error)
        shape.error = move_markers(&shape, displacement, displacement);
    return shape;
}

static int repeat(struct hf_shape *shape, MPI_Count count, __int128 wide_stride)
{
    MPI_Count stride = 0;
    if (count > 1)
        HF_TRY(hf_narrow_count(wide_stride, &stride));
    HF_TRY(hf_layout_repeat(&shape->layout, count, stride));
    /* These products cannot overflow: neither exceeds `layout.size`, which hf_layout_repeat has just checked. */
    shape->elements *= count;
    shape->external_size *= count;
    if (!count)
        *shape = (struct hf_shape){.basic = shape->basic};
    __int128 last = (__int128)(count - 1) * stride;
    return move_markers(shape, HF_MIN(last, 0), HF_MAX(last, 0));
}

struct hf_shape hf_shape_repeat(struct hf_shape shape, MPI_Count count, __int128 stride)
{
    if (!shape.error)
        shape.error = repeat(&shape, count, stride);
    return shape;
}

struct hf_shape hf_shape_resize(struct hf_shape shape, MPI_Count lower_bound, __int128 extent)
{
    shape.marked = true;
    shape.lower_marker = lower_bound;
    if (!shape.error)
        shape.error = hf_narrow_count(lower_bound + extent, &shape.upper_marker);
    return shape;
}

static int add_markers(struct hf_shape *sum, struct hf_shape shape, __int128 displacement)
{
    HF_TRY(move_markers(&shape, displacement, displacement));
    sum->lower_marker = sum->marked ? HF_MIN(sum->lower_marker, shape.lower_marker) : shape.lower_marker;
    sum->upper_marker = sum->marked ? HF_MAX(sum->upper_marker, shape.upper_marker) : shape.upper_marker;
    sum->marked = true;
    return MPI_SUCCESS;
}

static int add(struct hf_shape_list *list, const struct hf_shape *shape, __int128 displacement)
{
    struct hf_shape *sum = &list->sum;
    struct hf_layout layout = shape->layout;
    HF_TRY(shape->error);
    HF_TRY(hf_layout_shift(&layout, displacement));
    if (!sum->layout.size)
        sum->basic = shape->basic;
    else if (layout.size && shape->basic != sum->basic)
        sum->basic = NULL;
    HF_TRY(hf_narrow_count((__int128)sum->layout.size + layout.size, &sum->layout.size));
    sum->elements += shape->elements;
    sum->external_size += shape->external_size;
    sum->alignment = HF_MAX(sum->alignment, shape->alignment);
    if (shape->padding) {
        __int128 end = (__int128)hf_layout_high(layout) + shape->padding;
        list->padding_end = list->padded ? HF_MAX(list->padding_end, end) : end;
        list->padded = true;
    }
    if (shape->marked)
        HF_TRY(add_markers(sum, *shape, displacement));
    return hf_layout_list_add(&list->layouts, layout);
}

void hf_shape_list_add_copy(struct hf_shape_list *list, const struct hf_shape *shape, __int128 displacement)
{
    if (!list->sum.error)
        list->sum.error = add(list, shape, displacement);
}

void hf_shape_list_add(struct hf_shape_list *list, struct hf_shape shape, __int128 displacement)
{
    hf_shape_list_add_copy(list, &shape, displacement);
    hf_plan_release(shape.layout.plan);
}

struct hf_shape_list hf_shape_list_spanning(const struct hf_datatype *type, __int128 count, __int128 lowest,
                                            __int128 highest)
{
    struct hf_shape_list list = {.sum.basic = type->basic};
    if (!count)
        return list;
    hf_shape_list_add(&list, hf_shape_of(type), lowest);
    hf_shape_list_add(&list, hf_shape_of(type), highest);
    hf_layout_list_clear(&list.layouts);
    MPI_Count total = 0;
    if (!list.sum.error && type->size && !(list.sum.error = hf_narrow_count(count, &total)))
        list.sum.error = hf_narrow_count((__int128)total * type->size, &list.sum.layout.size);
    list.sum.elements = list.sum.error ? 0 : total * type->elements;
    list.sum.external_size = list.sum.error ? 0 : total * type->external_size;
    return list;
}

struct hf_shape hf_shape_list_finish(struct hf_shape_list *list)
{
    if (!list->sum.error)
        list->sum.error = hf_layout_list_join(&list->layouts, &list->sum.layout);
    if (!list->sum.error && list->padded)
        list->sum.padding = (MPI_Count)HF_MAX(list->padding_end - hf_layout_high(list->sum.layout), 0);
    hf_layout_list_clear(&list->layouts);
    return list->sum;
}

int hf_shape_apply(const struct hf_shape *shape, struct hf_datatype *type)
{
    type->layout = shape->layout;
    HF_TRY(shape->error);
    type->size = shape->layout.size;
    type->elements = shape->elements;
    type->external_size = shape->external_size;
    type->alignment = HF_MAX(shape->alignment, 1);
    type->basic = shape->basic;
    type->marked = shape->marked;
    type->true_lower_bound = hf_layout_low(shape->layout);
    type->true_extent = hf_layout_high(shape->layout) - type->true_lower_bound;
    /* Without lb and ub markers, the extent includes the trailing padding of the member types, as in a C struct, and is
     * rounded up to the strictest alignment. */
    __int128 padded = ((__int128)type->true_extent + shape->padding + type->alignment - 1) & -type->alignment;
    type->lower_bound = shape->marked ? shape->lower_marker : type->true_lower_bound;
    MPI_Count upper_bound;
    HF_TRY(hf_narrow_count(shape->marked ? shape->upper_marker : type->lower_bound + padded, &upper_bound));
    HF_TRY(hf_narrow_count((__int128)upper_bound - type->lower_bound, &type->extent));
    type->dense = !shape->layout.plan && type->extent == type->size;
    return MPI_SUCCESS;
}

static void destroy(struct hf_object *object)
{
    struct hf_datatype *type = HF_CONTAINER(object, struct hf_datatype, object);
    for (MPI_Count i = 0; i < type->recipe.type_count; i++)
        hf_release(type->recipe.types[i]);
    free(type->recipe.types);
    free(type->recipe.integers);
    free(type->recipe.addresses);
    free(type->recipe.large);
    free(type->serial);
    hf_plan_release(type->layout.plan);
    if (spare_count < SPARE_LIMIT)
        spares[spare_count++] = type;
    else
        free(type);
}

int hf_type_from_shape(struct hf_shape shape, struct hf_datatype **type)
{
    struct hf_datatype *made = spare_count ? spares[--spare_count] : hf_allocate(sizeof *made);
    *made = (struct hf_datatype){.handles = 1};
    hf_object_init(&made->object, HF_KIND_DATATYPE, destroy);
    int error = hf_shape_apply(&shape, made);
    if (error)
        hf_release(made);
    *type = error ? NULL : made;
    return error;
}
