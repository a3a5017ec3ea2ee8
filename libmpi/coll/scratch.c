/* Temporary buffers for a collective's schedule. Freed blocks are pooled for later schedules, so that a repeated
 * collective does not take page faults on fresh memory each time. */
#include <stdlib.h>

#include "libmpi/coll/steps.h"
#include "libmpi/gpu/pinned.h"

enum { POOL_BLOCKS = 16, POOL_BYTES = 32 * HF_MIB, ALIGNMENT = 16, CACHE_LINE = 64 };

/* Free blocks, oldest first. */
static struct hf_scratch_block pool[POOL_BLOCKS];
static size_t pool_count, pool_bytes;

static struct hf_scratch_block take_from_pool(size_t index)
{
    struct hf_scratch_block block = pool[index];
    memmove(&pool[index], &pool[index + 1], (--pool_count - index) * sizeof *pool);
    pool_bytes -= block.size;
    return block;
}

static void give_to_pool(struct hf_scratch_block block)
{
    if (block.size > POOL_BYTES || block.is_pinned) {
        hf_pinned_free(block.memory);
        return;
    }
    while (pool_count == POOL_BLOCKS || pool_bytes + block.size > POOL_BYTES)
        free(take_from_pool(0).memory);
    pool[pool_count++] = block;
    pool_bytes += block.size;
}

static struct hf_scratch_block obtain(size_t size, bool pinned)
{
    if (pinned && size <= HF_MOST_PINNED_BYTES)
        return (struct hf_scratch_block){hf_pinned_take(size), size, true};
    for (size_t i = pool_count; i--;)
        if (pool[i].size >= size && pool[i].size / 2 <= size)
            return take_from_pool(i);
    size = (size + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
    return (struct hf_scratch_block){aligned_alloc(CACHE_LINE, size), size, false};
}

static char *take_block(struct hf_scratch *scratch, size_t size, bool pinned)
{
    size_t at = scratch->taken.blocks;
    while (at < scratch->block_count && scratch->blocks[at].size < size)
        at++;
    if (at == scratch->block_count) {
        struct hf_scratch_block fresh = obtain(size, pinned);
        if (!fresh.memory)
            return NULL;
        *HF_APPEND(scratch->blocks, scratch->block_count) = fresh;
    }
    struct hf_scratch_block block = scratch->blocks[at];
    scratch->blocks[at] = scratch->blocks[scratch->taken.blocks];
    scratch->blocks[scratch->taken.blocks++] = block;
    return block.memory;
}

struct hf_span hf_span_of(MPI_Count count, const struct hf_datatype *type)
{
    /* Allocate enough for the type's extent as well as its true extent, since a user-defined reduction may copy whole
     * elements, padding included. */
    MPI_Count span = HF_MAX(count - 1, 0) * type->extent;
    MPI_Count low = type->true_lower_bound, high = low + type->true_extent;
    if (!type->dense && type->lower_bound <= high && type->lower_bound + type->extent >= low) {
        low = HF_MIN(low, type->lower_bound);
        high = HF_MAX(high, type->lower_bound + type->extent);
    }
    low = (low + HF_MIN(span, 0)) & -(MPI_Count)ALIGNMENT;
    return (struct hf_span){low, (size_t)((high + HF_MAX(span, 0) - low + ALIGNMENT - 1) & -(MPI_Count)ALIGNMENT)};
}

static inline void *take(struct hf_schedule *schedule, MPI_Count count, const struct hf_datatype *type, bool pinned)
{
    struct hf_scratch *scratch = &schedule->scratch;
    struct hf_span span = hf_span_of(count, type);
    size_t size = span.size;
    char *memory = scratch->small + scratch->taken.small_bytes;
    if (HF_LIKELY(size <= sizeof scratch->small - scratch->taken.small_bytes)) {
        scratch->taken.small_bytes += size;
    } else if (!(memory = take_block(scratch, size, pinned))) {
        schedule->build_error = hf_out_of_memory(size);
        return NULL;
    }
    return hf_offset(memory, -span.low);
}

void *hf_schedule_scratch(struct hf_schedule *schedule, MPI_Count count, const struct hf_datatype *type)
{
    return take(schedule, count, type, false);
}

void *hf_schedule_pinned_scratch(struct hf_schedule *schedule, MPI_Count count, const struct hf_datatype *type)
{
    return take(schedule, count, type, true);
}

struct hf_scratch_mark hf_schedule_mark(const struct hf_schedule *schedule)
{
    return schedule->scratch.taken;
}

void hf_schedule_rewind(struct hf_schedule *schedule, struct hf_scratch_mark mark)
{
    hf_schedule_fence(schedule);
    schedule->scratch.taken = mark;
}

void hf_scratch_give_back(struct hf_scratch *scratch)
{
    while (scratch->block_count)
        give_to_pool(scratch->blocks[--scratch->block_count]);
}
