/* A "shape" summarizes the type map of a datatype under construction: where its bytes are, its lb and ub markers, its
 * alignment and its basic type. A function that takes a shape by value takes over the shape's reference to
 * `layout.plan`. It also copies the shape's `error` to the result, so calls can be nested and checked once at the
 * end. */
#pragma once

#include "libmpi/datatype/plan.h"

/* A zeroed struct is the empty type map. */
struct hf_shape {
    int error;
    struct hf_layout layout;
    MPI_Count elements, external_size;
    int alignment;
    MPI_Count padding; /* trailing alignment padding: how far the extent reaches past the last byte of data */
    struct hf_datatype *basic;
    bool marked;
    MPI_Count lower_marker, upper_marker; /* the lowest lb marker and the highest ub marker */
};

struct hf_shape hf_shape_of(const struct hf_datatype *type);
struct hf_shape hf_shape_copy(const struct hf_shape *shape);
struct hf_shape hf_shape_shift(struct hf_shape shape, __int128 displacement);
struct hf_shape hf_shape_repeat(struct hf_shape shape, MPI_Count count, __int128 stride);
struct hf_shape hf_shape_resize(struct hf_shape shape, MPI_Count lower_bound, __int128 extent);

/* A list of type maps to be concatenated into one. A zeroed struct is an empty list. */
struct hf_shape_list {
    struct hf_shape sum;
    struct hf_layout_list layouts;
    bool padded;
    __int128 padding_end; /* the highest displacement that any added shape's trailing padding reaches */
};

void hf_shape_list_add(struct hf_shape_list *list, struct hf_shape shape, __int128 displacement);
void hf_shape_list_add_copy(struct hf_shape_list *list, const struct hf_shape *shape, __int128 displacement);

/* Returns a list that already accounts for `count` elements of `type`, at displacements from `lowest` to `highest`. The
 * caller adds only their layouts, which then cannot overflow. */
struct hf_shape_list hf_shape_list_spanning(const struct hf_datatype *type, __int128 count, __int128 lowest,
                                            __int128 highest);
struct hf_shape hf_shape_list_finish(struct hf_shape_list *list);

/* Sets the layout, sizes and bounds of `type` from `shape`. `type` takes over the shape's reference to `layout.plan`,
 * even on an error. */
int hf_shape_apply(const struct hf_shape *shape, struct hf_datatype *type);

/* Makes a derived type, with one user handle. Its constructor's arguments (`recipe`) are left empty. */
int hf_type_from_shape(struct hf_shape shape, struct hf_datatype **type);
