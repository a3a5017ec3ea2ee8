/* A shape sums up a type map: where its bytes are, its markers, and what its entries have in common. Constructors are
 * written as expressions over shapes. Every function here consumes the shapes that it takes by value, and passes their
 * errors on. */
#pragma once

#include "libmpi/datatype/plan.h"

/* All zeroes is the empty type map. */
struct hf_shape {
    int error;
    struct hf_layout layout;
    MPI_Count elements, external_size;
    int alignment;
    MPI_Count padding; /* how far the extent of a part without markers reaches past the last byte of data */
    struct hf_datatype *basic;
    bool marked;
    MPI_Count lower_marker, upper_marker; /* the lowest lb marker and the highest ub marker */
};

struct hf_shape hf_shape_of(const struct hf_datatype *type);
struct hf_shape hf_shape_copy(const struct hf_shape *shape);
struct hf_shape hf_shape_shift(struct hf_shape shape, __int128 displacement);
struct hf_shape hf_shape_repeat(struct hf_shape shape, MPI_Count count, __int128 stride);
struct hf_shape hf_shape_resize(struct hf_shape shape, MPI_Count lower_bound, __int128 extent);

/* Concatenates type maps. All zeroes is an empty list. */
struct hf_shape_list {
    struct hf_shape sum;
    struct hf_layout_list layouts;
    bool padded;
    __int128 padding_end; /* the highest end of padding among the shapes added */
};

void hf_shape_list_add(struct hf_shape_list *list, struct hf_shape shape, __int128 displacement);
void hf_shape_list_add_copy(struct hf_shape_list *list, const struct hf_shape *shape, __int128 displacement);
struct hf_shape hf_shape_list_finish(struct hf_shape_list *list);

/* Fills in a type's layout, sizes and bounds. The type takes over the plan, even on an error. */
int hf_shape_apply(const struct hf_shape *shape, struct hf_datatype *type);

/* Makes a derived type, with one handle and no recipe yet. */
int hf_type_from_shape(struct hf_shape shape, struct hf_datatype **type);
