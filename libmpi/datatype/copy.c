/* Packs or unpacks any byte range of typed data. It follows the datatype's "copy plan" (plan.h), a tree whose parts are
 * contiguous blocks or nested plans. */
#include "libmpi/datatype/plan.h"

#define INLINE static inline __attribute__((always_inline))

/* An array of small structs is copied in batches: the first field of every struct in the batch, then the second, and so
 * on, so that each inner loop copies a fixed size. A batch is small enough to stay in the L1 cache. */
enum { MOST_FIELDS = 16, LARGEST_STRUCTURE = 256, SMALLEST_BATCH = 4, LARGEST_BATCH = 64 };

/* `count` contiguous blocks of `size` bytes each. They are `flat_stride` apart in the packed buffer `flat`. In the
 * user's buffer `typed` they are at `offsets`, or `typed_stride` apart if `offsets` is NULL. */
struct runs {
    char *typed, *flat;
    MPI_Count typed_stride, flat_stride;
    const MPI_Count *offsets;
    MPI_Count count, size;
};

/* Copies `size` bytes with one or two memcpys of the compile-time constant `width`, which may overlap. `size` must be
 * from `width` to twice `width`. If `width` is 0, an ordinary memcpy copies any size. */
INLINE void move(char *typed, char *flat, MPI_Count size, MPI_Count width, bool packing)
{
    char *to = packing ? flat : typed;
    const char *from = packing ? typed : flat;
    memcpy(to, from, (size_t)(width ? width : size));
    if (width && size != width)
        memcpy(to + size - width, from + size - width, (size_t)width);
}

INLINE void move_any(char *typed, char *flat, MPI_Count size, bool packing)
{
    if (size > 32)
        move(typed, flat, size, 0, packing);
    else if (size >= 16)
        move(typed, flat, size, 16, packing);
    else if (size >= 8)
        move(typed, flat, size, 8, packing);
    else if (size >= 4)
        move(typed, flat, size, 4, packing);
    else if (size >= 2)
        move(typed, flat, size, 2, packing);
    else
        move(typed, flat, 1, 1, packing);
}

INLINE void move_each(struct runs runs, MPI_Count size, MPI_Count width, bool packing)
{
    if (runs.offsets) {
        for (MPI_Count i = 0; i < runs.count; i++)
            move(hf_offset(runs.typed, runs.offsets[i]), runs.flat + i * size, size, width, packing);
        return;
    }
#pragma GCC unroll 4
    for (MPI_Count i = 0; i < runs.count; i++)
        move(hf_offset(runs.typed, i * runs.typed_stride), runs.flat + i * runs.flat_stride, size, width, packing);
}

INLINE void move_runs(struct runs runs, bool packing)
{
    /* clang-format off */
    switch (runs.size) {
    case 1:         move_each(runs, 1, 1, packing); break;
    case 2:         move_each(runs, 2, 2, packing); break;
    case 3:         move_each(runs, 3, 2, packing); break;
    case 4:         move_each(runs, 4, 4, packing); break;
    case 5 ... 7:   move_each(runs, runs.size, 4, packing); break;
    case 8:         move_each(runs, 8, 8, packing); break;
    case 9 ... 15:  move_each(runs, runs.size, 8, packing); break;
    case 16:        move_each(runs, 16, 16, packing); break;
    case 17 ... 32: move_each(runs, runs.size, 16, packing); break;
    case 33 ... 64: move_each(runs, runs.size, 32, packing); break;
    default:        move_each(runs, runs.size, 0, packing);
    }
    /* clang-format on */
}

static void copy_runs(const struct runs *runs, bool packing)
{
    if (packing)
        move_runs(*runs, true);
    else
        move_runs(*runs, false);
}

static void copy_structures(const struct hf_plan *loop, char *typed, char *flat, MPI_Count count, bool packing)
{
    struct runs runs = {.typed_stride = loop->stride, .flat_stride = loop->part_size};
    for (MPI_Count done = 0; done < count; done += runs.count) {
        runs.count = HF_MIN(count - done, LARGEST_BATCH);
        runs.flat = flat + done * loop->part_size;
        for (MPI_Count i = 0; i < loop->inner->count; i++, runs.flat += runs.size) {
            struct hf_layout field = hf_plan_part(loop->inner, i);
            runs.typed = hf_offset(typed, done * loop->stride + field.offset);
            runs.size = field.size;
            copy_runs(&runs, packing);
        }
    }
}

/* Packs or unpacks the plan's parts (blocks or nested plans) from index `first` to `end` - 1, each in full. */
static void copy_parts(const struct hf_plan *plan, MPI_Count first, MPI_Count end, char *typed, char *flat,
                       bool packing)
{
    const struct hf_plan *inner = plan->inner;
    if (plan->depth == 1 && !plan->starts) {
        copy_runs(&(struct runs){hf_offset(typed, first * plan->stride), flat, plan->stride, plan->part_size,
                                 plan->offsets ? plan->offsets + first : NULL, end - first, plan->part_size},
                  packing);
    } else if (plan->depth == 2 && !plan->offsets && inner->count <= MOST_FIELDS &&
               plan->part_size <= LARGEST_STRUCTURE && end - first >= SMALLEST_BATCH) {
        copy_structures(plan, hf_offset(typed, first * plan->stride), flat, end - first, packing);
    } else {
        for (MPI_Count i = first; i < end; i++) {
            struct hf_layout part = hf_plan_part(plan, i);
            if (part.plan)
                copy_parts(part.plan, 0, part.plan->count, hf_offset(typed, part.offset), flat, packing);
            else
                move_any(hf_offset(typed, part.offset), flat, part.size, packing);
            flat += part.size;
        }
    }
}

/* Packs or unpacks the bytes [position, end) of the packed data, which may start and end inside a part of `plan`. */
static void copy_range(const struct hf_plan *plan, MPI_Count position, MPI_Count end, char *typed, char *flat,
                       bool packing)
{
    for (MPI_Count index = hf_plan_seek(plan, position), size; position < end; position += size, flat += size) {
        struct hf_layout part = hf_plan_part(plan, index);
        MPI_Count skip = position - hf_plan_start_of(plan, index);
        size = HF_MIN(part.size - skip, end - position);
        if (size == part.size) {
            MPI_Count first = index;
            index = end == hf_plan_start_of(plan, plan->count) ? plan->count : hf_plan_seek(plan, end);
            copy_parts(plan, first, index, typed, flat, packing);
            size = hf_plan_start_of(plan, index) - position;
            continue;
        }
        if (part.plan)
            copy_range(part.plan, skip, skip + size, hf_offset(typed, part.offset), flat, packing);
        else
            move(hf_offset(typed, part.offset + skip), flat, size, 0, packing);
        index++;
    }
}

void hf_plan_copy(const struct hf_cursor *cursor, char *flat, size_t size, bool packing)
{
    if (!size)
        return;
    if (cursor->type->absorb) {
        cursor->type->absorb(cursor, flat, size);
        return;
    }
    if (hf_cursor_is_on_gpu(cursor)) {
        hf_plan_copy_on_gpu(cursor, flat, size, packing);
        return;
    }
    struct hf_plan all = hf_plan_of_cursor(cursor);
    copy_range(&all, (MPI_Count)cursor->position, (MPI_Count)(cursor->position + size), hf_cursor_first_byte(cursor),
               flat, packing);
}
