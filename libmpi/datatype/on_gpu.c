/* Packs, unpacks and copies typed data that is in a GPU's memory. */
#include "libmpi/datatype/plan.h"
#include "libmpi/gpu/blocks.h"
#include "libmpi/gpu/pinned.h"

bool hf_cursor_ask_if_on_gpu(const struct hf_cursor *cursor)
{
    return cursor->size && hf_gpu_ask_if_holds(hf_cursor_first_byte(cursor));
}

struct hf_cursor hf_cursor_ask_where(struct hf_cursor cursor)
{
    if (!cursor.type && hf_cursor_ask_if_on_gpu(&cursor))
        cursor.type = HF_TYPE(MPI_BYTE);
    return cursor;
}

/* Lists the blocks that hold the packed bytes [position, end) of `plan`. A strided loop is listed in one piece. */
static void add_range(struct hf_gpu_blocks *blocks, const struct hf_plan *plan, MPI_Count position, MPI_Count end,
                      const char *typed)
{
    bool is_strided = plan->depth == 1 && !plan->starts && !plan->offsets;
    for (MPI_Count index = hf_plan_seek(plan, position), size, count; position < end;
         position += size * count, index += count) {
        struct hf_layout part = hf_plan_part(plan, index);
        MPI_Count skip = position - hf_plan_start_of(plan, index);
        size = HF_MIN(part.size - skip, end - position);
        count = is_strided && size == part.size ? (end - position) / size : 1;
        if (part.plan)
            add_range(blocks, part.plan, skip, skip + size, hf_offset(typed, part.offset));
        else
            hf_gpu_blocks_add(blocks, hf_offset(typed, part.offset + skip), (size_t)size, (size_t)count,
                              count > 1 ? plan->stride : 0);
    }
}

void hf_plan_copy_on_gpu(const struct hf_cursor *cursor, char *flat, size_t size, bool packing)
{
    if (hf_cursor_is_contiguous(cursor)) {
        char *bytes = cursor->base + cursor->position;
        hf_gpu_copy(packing ? flat : bytes, packing ? bytes : flat, size);
        return;
    }
    struct hf_plan all = hf_plan_of_cursor(cursor);
    for (size_t done = 0, step; done < size; done += step) {
        struct hf_gpu_blocks blocks;
        step = hf_gpu_blocks_begin(&blocks, hf_cursor_first_byte(cursor), flat + done, size - done, packing);
        add_range(&blocks, &all, (MPI_Count)(cursor->position + done), (MPI_Count)(cursor->position + done + step),
                  hf_cursor_first_byte(cursor));
        hf_gpu_blocks_end(&blocks);
    }
}

bool hf_cursor_copy_on_gpu(struct hf_cursor *to, struct hf_cursor *from, size_t size)
{
    bool to_gpu = hf_cursor_is_on_gpu(to), from_gpu = hf_cursor_is_on_gpu(from);
    if (to_gpu && hf_cursor_is_contiguous(from)) {
        hf_cursor_unpack(to, from->base + from->position, size);
        from->position += size;
    } else if (from_gpu && hf_cursor_is_contiguous(to)) {
        hf_cursor_pack(from, to->base + to->position, size);
        to->position += size;
    } else if (to_gpu || from_gpu) {
        char *flat = hf_pinned_take(HF_MIN(size, HF_PINNED_BYTES));
        for (size_t step; size; size -= step) {
            step = HF_MIN(size, HF_PINNED_BYTES);
            hf_cursor_pack(from, flat, step);
            hf_cursor_unpack(to, flat, step);
        }
        hf_pinned_free(flat);
    }
    return to_gpu || from_gpu;
}
