/* A copy plan says where a datatype's bytes are, for packing. It is a sequence of "parts", each either a contiguous
 * block of bytes (a "run") or a nested plan. A strided repetition is stored only once, so a plan's size does not grow
 * with the repeat count. Plans are immutable, and types share them. */
#pragma once

#include "libmpi/datatype/datatype.h"

/* The nesting limit for types and plans. They are walked recursively, so unlimited depth could overflow the stack. */
enum { HF_DEEPEST_TYPE = 10000 };

/* How the addresses of a datatype's contiguous blocks are ordered, from most orderly to least. */
enum hf_order {
    HF_ASCENDING,   /* each part lies wholly after the one before */
    HF_OVERLAPPING, /* parts may overlap, but none starts before the previous one */
    HF_UNORDERED,
};

/* A sequence of `count` parts. Part i starts `offsets[i]` bytes after part 0 in memory, is `starts[i + 1] - starts[i]`
 * bytes long when packed, and has the nested plan `inners[i]`, if any. Each array is NULL if one value can replace it:
 * the offset is then `i * stride`, the size `part_size`, and the nested plan `inner`. */
struct hf_plan {
    size_t references;
    int depth; /* levels of nesting; 1 if no part has a nested plan */
    enum hf_order order;
    MPI_Count runs;      /* the number of contiguous blocks at all depths; touching ones may count as two */
    MPI_Count low, high; /* all bytes lie in [low, high), relative to the first byte that is packed */
    MPI_Count count;     /* the number of parts, at least 2 */
    MPI_Count stride, *offsets;
    MPI_Count part_size, *starts; /* `starts` has each part's offset in the packed data, and then the total size */
    struct hf_plan *inner, **inners;
};

static inline MPI_Count hf_plan_start_of(const struct hf_plan *plan, MPI_Count index)
{
    return plan->starts ? plan->starts[index] : index * plan->part_size;
}

static inline struct hf_layout hf_plan_part(const struct hf_plan *plan, MPI_Count index)
{
    return (struct hf_layout){plan->offsets ? plan->offsets[index] : index * plan->stride,
                              plan->starts ? plan->starts[index + 1] - plan->starts[index] : plan->part_size,
                              plan->inners ? plan->inners[index] : plan->inner};
}

/* The index of the part that contains byte `position` of the packed data. */
static inline MPI_Count hf_plan_seek(const struct hf_plan *plan, MPI_Count position)
{
    if (!position)
        return 0;
    if (!plan->starts)
        return position / plan->part_size;
    MPI_Count first = 0;
    for (MPI_Count left = plan->count; left > 1; left -= left / 2)
        if (plan->starts[first + left / 2] <= position)
            first += left / 2;
    return first;
}

/* Returns a temporary plan for `count` copies of `part`, `stride` bytes apart. It takes no reference to `part.plan`. If
 * `part` is itself a strided loop and the copies continue its stride, the result is one longer loop. */
static inline struct hf_plan hf_plan_loop(struct hf_layout part, MPI_Count count, MPI_Count stride)
{
    const struct hf_plan *inner = part.plan;
    if (inner && !inner->offsets && (__int128)inner->count * inner->stride == stride)
        return (struct hf_plan){.depth = inner->depth,
                                .count = count * inner->count,
                                .stride = inner->stride,
                                .part_size = inner->part_size,
                                .inner = inner->inner};
    return (struct hf_plan){.depth = inner ? inner->depth + 1 : 1,
                            .count = count,
                            .stride = stride,
                            .part_size = part.size,
                            .inner = part.plan};
}

/* Returns a temporary plan for all elements of the buffer that `cursor` packs or unpacks. The plan's offsets are
 * relative to the first byte that is packed, not to the buffer's address. The datatype must not be empty. */
static inline struct hf_plan hf_plan_of_cursor(const struct hf_cursor *cursor)
{
    const struct hf_datatype *type = cursor->type;
    return hf_plan_loop(type->layout, (MPI_Count)cursor->size / type->size, type->extent);
}

static inline struct hf_layout hf_layout_retain(struct hf_layout layout)
{
    if (layout.plan)
        layout.plan->references++;
    return layout;
}

void hf_plan_release(struct hf_plan *plan);

static inline MPI_Count hf_layout_low(struct hf_layout layout)
{
    return layout.offset + (layout.plan ? layout.plan->low : 0);
}

static inline MPI_Count hf_layout_high(struct hf_layout layout)
{
    return layout.offset + (layout.plan ? layout.plan->high : layout.size);
}

static inline enum hf_order hf_layout_order(struct hf_layout layout)
{
    return layout.plan ? layout.plan->order : HF_ASCENDING;
}

static inline MPI_Count hf_layout_runs(struct hf_layout layout)
{
    return layout.plan ? layout.plan->runs : layout.size > 0;
}

/* Stores a size or an address that was worked out in 128 bits, or fails if it does not fit. */
int hf_narrow_count(__int128 value, MPI_Count *result);

/* These move `*layout` by `displacement` bytes, or replace it with `count` copies that are `stride` bytes apart.
 * `*layout` owns one reference to its plan before and after the call, even on an error. */
int hf_layout_shift(struct hf_layout *layout, __int128 displacement);
int hf_layout_repeat(struct hf_layout *layout, MPI_Count count, MPI_Count stride);

/* A list of layouts to be concatenated into one. A zeroed struct is an empty list. */
struct hf_layout_list {
    struct hf_layout *parts;
    size_t count, capacity;
};

/* Appends `layout`. The list takes its own reference to the plan, so the caller keeps the one that it has. */
int hf_layout_list_add(struct hf_layout_list *list, struct hf_layout layout);
int hf_layout_list_join(const struct hf_layout_list *list, struct hf_layout *joined);
void hf_layout_list_clear(struct hf_layout_list *list);

/* hf_plan_copy and hf_cursor_copy, for data on a GPU. The second returns false, having done nothing, if neither
 * cursor's data is. */
void hf_plan_copy_on_gpu(const struct hf_cursor *cursor, char *flat, size_t size, bool packing);
bool hf_cursor_copy_on_gpu(struct hf_cursor *to, struct hf_cursor *from, size_t size);
