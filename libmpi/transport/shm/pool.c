#include "libmpi/transport/shm/pool.h"

#include <sys/mman.h>

#include "libmpi/base/state.h"
#include "libmpi/transport/shm/ring_file.h"

_Static_assert(HF_POOL_BUFFERS == 32, "a word has a bit for each buffer");
_Static_assert(offsetof(struct hf_pool_memory, buffers) == HF_RING_HEADER_BYTES, "a pool is laid out like a ring");

static size_t slot_offset(uint32_t slot)
{
    return offsetof(struct hf_pool_memory, slots) + slot * sizeof(struct hf_slot);
}

static bool map(struct hf_pool *pool, uint32_t place, uint32_t slot_count)
{
    *pool = (struct hf_pool){hf_ring_file_map(place, slot_offset(slot_count)), place, slot_count};
    return pool->memory;
}

bool hf_pool_map(struct hf_pool *pool, uint32_t place)
{
    struct hf_pool_header header;
    return hf_ring_file_read(place, &header, sizeof header) && map(pool, place, header.slot_count);
}

void hf_pool_unmap(struct hf_pool *pool)
{
    if (pool->memory)
        munmap(pool->memory, slot_offset(pool->slot_count));
    *pool = (struct hf_pool){0};
}

/* Creates a receive pool for the process `to`, and puts it at the head of `list`, that process's list of rings and
 * pools. Returns false, with nothing mapped, on an error or if the head of the list is no longer `newest`. */
static bool make(struct hf_pool *pool, uint32_t to, _Atomic uint32_t *list, uint32_t newest)
{
    uint32_t slot_count = HF_MIN((hf_state.control_block->mailbox_count + 63) / 64 * 64, HF_MAILBOX_LIMIT);
    unsigned shift = HF_SMALLEST_RING_SHIFT;
    while (HF_RING_HEADER_BYTES + ((size_t)1 << shift) < slot_offset(slot_count))
        shift++;
    uint32_t place = hf_ring_file_reserve(shift);
    if (!place || !hf_ring_file_commit(place, 0, HF_RING_HEADER_BYTES))
        return false;
    if (map(pool, place, slot_count)) {
        pool->memory->header.label = (struct hf_ring_label){newest, HF_ANY_SENDER, to};
        pool->memory->header.slot_count = slot_count;
        if (atomic_compare_exchange_strong(list, &newest, place))
            return true;
    }
    hf_pool_unmap(pool);
    hf_ring_file_discard(place, 0, HF_RING_HEADER_BYTES);
    return false;
}

/* Maps the receiver's pool, creating it if `list` has none. A new pool is added only if the list has not changed since
 * the search, so two senders that race cannot give a receiver two pools. */
static bool find_or_make(struct hf_pool *pool, uint32_t to, _Atomic uint32_t *list)
{
    uint32_t newest;
    do {
        struct hf_ring_label label;
        for (uint32_t place = newest = *list; place; place = label.earlier) {
            if (!hf_ring_file_read(place, &label, sizeof label))
                return false;
            if (label.from == HF_ANY_SENDER && label.to == to)
                return hf_pool_map(pool, place);
        }
        if (make(pool, to, list, newest))
            return true;
    } while (*list != newest);
    return false;
}

int hf_pool_join(struct hf_pool *pool, uint32_t to, uint32_t mailbox)
{
    if (!find_or_make(pool, to, &hf_state.control_block->mailboxes[mailbox].newest_ring))
        return -1;
    uint32_t slot = atomic_fetch_add(&pool->memory->header.slots_taken, 1);
    if (slot >= pool->slot_count || !hf_ring_file_commit(pool->place, slot_offset(slot), sizeof(struct hf_slot))) {
        hf_pool_unmap(pool);
        return -1;
    }
    pool->memory->slots[slot].header.label = (struct hf_ring_label){.from = hf_state.proc, .to = to};
    /* Tell the receiver about the slot before writing to it. Otherwise, if this process died between writing its first
     * data and marking the slot as pending, the receiver would never find that data. */
    hf_pool_mark_pending(pool, slot);
    return (int)slot;
}

/* Claims a free buffer and returns its index, or -1. Each sender starts its search at a buffer chosen by its mailbox
 * index. It then usually gets a buffer that it has touched before, and takes no new page faults. */
static int claim_buffer(struct hf_pool_header *header)
{
    for (uint32_t available; (available = ~header->borrowed);) {
        uint32_t preferred = available & UINT32_MAX << hf_state.mailbox_index % HF_POOL_BUFFERS;
        int buffer = __builtin_ctz(preferred ? preferred : available);
        if (!(atomic_fetch_or(&header->borrowed, 1u << buffer) & 1u << buffer))
            return buffer;
    }
    return -1;
}

int hf_pool_borrow(const struct hf_pool *pool)
{
    struct hf_pool_header *header = &pool->memory->header;
    int buffer = claim_buffer(header);
    if (buffer < 0 || header->committed & 1u << buffer)
        return buffer;
    if (!hf_ring_file_commit(pool->place, HF_RING_HEADER_BYTES + (size_t)buffer * HF_POOL_BUFFER_BYTES,
                             HF_POOL_BUFFER_BYTES)) {
        hf_pool_give_back(pool, (unsigned)buffer);
        return -1;
    }
    header->committed |= 1u << buffer;
    return buffer;
}
