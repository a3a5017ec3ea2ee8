/* A rank's receive pool is shared memory that all its senders on the node use. It is for nodes with too many ranks to
 * give each pair a large ring. Each sender takes a slot in the pool, which is a small ring, and borrows one of the
 * pool's buffers for each piece of a frame that is too long for the slot. A bitmap tells the receiver which slots to
 * read.
 *
 * Senders never wait for each other: each step is one atomic instruction, and a sender that finds no free buffer sends
 * short pieces through its slot. If a sender dies while it fills a buffer, that buffer is never reused, since the
 * sender's last stores might overwrite another sender's data. */
#pragma once

#include "libmpi/transport/shm/ring.h"

enum { HF_SLOT_CELLS = 16, HF_POOL_BUFFERS = 32, HF_POOL_BUFFER_BYTES = 8 * HF_KIB };

/* A pool has many senders, so its header has this value where a ring's header has the sender's process id. */
#define HF_ANY_SENDER UINT32_MAX

struct hf_slot {
    _Alignas(HF_CELL_BYTES) struct hf_ring_header header;
    _Alignas(HF_CELL_BYTES) struct hf_cell cells[HF_SLOT_CELLS];
};

/* The header of a receive pool. A new pool has memory only for this header; each buffer or slot gets its memory on
 * first use. */
struct hf_pool_header {
    struct hf_ring_label label;
    uint32_t slot_count;
    _Atomic uint32_t slots_taken;
    _Atomic uint32_t promoted; /* how many senders have tried to replace their slot with a full-size ring */
    /* Each has a bit for each buffer: `borrowed` if the buffer is in use, and `committed` if it has memory. */
    _Alignas(HF_CACHE_PAIR) _Atomic uint32_t borrowed;
    _Atomic uint32_t committed;
    /* A bit for each slot that may have something to read. */
    _Alignas(HF_CACHE_PAIR) _Atomic uint64_t pending[HF_MAILBOX_LIMIT / 64];
};

struct hf_pool_memory {
    struct hf_pool_header header;
    _Alignas(HF_RING_HEADER_BYTES) char buffers[HF_POOL_BUFFERS][HF_POOL_BUFFER_BYTES];
    struct hf_slot slots[];
};

/* One process's mapping of a pool. */
struct hf_pool {
    struct hf_pool_memory *memory;
    uint32_t place, slot_count;
};

bool hf_pool_map(struct hf_pool *pool, uint32_t place);
void hf_pool_unmap(struct hf_pool *pool);

/* Maps the receive pool of the process `to`, creating it if no other sender has, and takes a slot in it. Returns the
 * slot's index, or -1 if the pool is full or there is an error. */
int hf_pool_join(struct hf_pool *pool, uint32_t to, uint32_t mailbox);

/* Claims a free buffer and returns its index. Returns -1 if none is available. */
int hf_pool_borrow(const struct hf_pool *pool);

static inline void hf_pool_give_back(const struct hf_pool *pool, unsigned buffer)
{
    atomic_fetch_and(&pool->memory->header.borrowed, ~(1u << buffer));
}

static inline void hf_pool_mark_pending(const struct hf_pool *pool, unsigned slot)
{
    atomic_fetch_or(&pool->memory->header.pending[slot / 64], (uint64_t)1 << slot % 64);
}

static inline struct hf_ring hf_ring_in_slot(struct hf_slot *slot)
{
    return hf_ring_at(&slot->header, slot->cells, HF_SLOT_CELLS);
}
