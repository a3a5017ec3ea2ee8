/* A ring in shared memory with one writer and one reader. Either may die at any instruction: a piece appears whole,
 * by one store, or not at all. A small frame, its payload and that store share a cache line. */
#pragma once

#include "libmpi/transport/peer.h"
#include "proto/layout/control_block.h"

enum {
    HF_CELL_BYTES = 64,
    /* The most data cells to prefetch. With more, the reader would take them from a writer that is still copying. */
    HF_MOST_EXPECTED_CELLS = 4,
};

/* A piece of a frame. Data too long for `small` starts at the next cell. */
struct hf_cell {
    _Atomic uint32_t marker; /* hf_ring_marker of its position, once it is written */
    uint32_t size;           /* bytes of data, or HF_CELL_SKIP, or HF_CELL_IN_BUFFER */
    struct hf_frame frame;   /* in a frame's first piece */
    char small[HF_CELL_BYTES - 8 - sizeof(struct hf_frame)];
};

_Static_assert(sizeof(struct hf_cell) == HF_CELL_BYTES, "a cell is a cache line");

/* As a cell's size: skip to the start of the ring, where the next piece is. */
#define HF_CELL_SKIP UINT32_MAX

/* As a cell's size: the data is in a buffer of the reader's pool, and `small` holds a struct hf_buffered_piece. */
#define HF_CELL_IN_BUFFER (UINT32_MAX - 1)

struct hf_buffered_piece {
    uint32_t buffer, size;
};

struct hf_ring_header {
    struct hf_ring_label label;
    _Atomic uint32_t consumed;
    _Atomic uint32_t writer_waits;
};

/* The writer's or the reader's private state for a ring. Positions count cells, and wrap around. */
struct hf_ring {
    struct hf_ring_header *header;
    struct hf_cell *cells;
    uint32_t capacity;
    uint32_t position;
    uint32_t limit;          /* for the writer: the end of the free space, when it last looked */
    uint32_t clean_cells;    /* for the writer: cells in a row, up to `capacity`, with no payload over `marker` */
    uint32_t expected_cells; /* data cells to prefetch, guessing that the next piece is as long as the last */
};

static inline struct hf_ring hf_ring_at(struct hf_ring_header *header, struct hf_cell *cells, uint32_t capacity)
{
    return (struct hf_ring){header, cells, capacity, .limit = capacity, .clean_cells = capacity};
}

static inline uint32_t hf_ring_marker(uint32_t position)
{
    return position | 0x80000000u;
}

static inline struct hf_cell *hf_ring_cell(const struct hf_ring *ring, uint32_t position)
{
    return &ring->cells[position & (ring->capacity - 1)];
}

static inline uint32_t hf_ring_cells_for(size_t size)
{
    return size <= sizeof((struct hf_cell *)0)->small ? 1 : 1 + (uint32_t)((size + HF_CELL_BYTES - 1) / HF_CELL_BYTES);
}

static inline uint32_t hf_ring_cells_to_end(const struct hf_ring *ring)
{
    return ring->capacity - (ring->position & (ring->capacity - 1));
}

static inline char *hf_cell_data(struct hf_cell *cell, size_t size)
{
    return size <= sizeof cell->small ? cell->small : (char *)(cell + 1);
}

static inline bool hf_ring_has_room(struct hf_ring *ring, uint32_t cells)
{
    if (HF_UNLIKELY(ring->limit - ring->position < cells))
        ring->limit = atomic_load_explicit(&ring->header->consumed, memory_order_acquire) + ring->capacity;
    return ring->limit - ring->position >= cells;
}

static inline void hf_ring_pass(struct hf_ring *ring, uint32_t cells)
{
    ring->position += cells;
    ring->expected_cells = cells - 1 <= HF_MOST_EXPECTED_CELLS ? cells - 1 : 0;
}

static inline void hf_ring_publish(struct hf_ring *ring, uint32_t size, uint32_t cells)
{
    struct hf_cell *cell = hf_ring_cell(ring, ring->position);
    uint32_t next = ring->position + cells;
    /* Old payload in the cell that the reader polls next could look like a valid marker. If it does, clear it. */
    _Atomic uint32_t *stale = &hf_ring_cell(ring, next)->marker;
    if (cells > 1)
        ring->clean_cells = 0;
    if (ring->clean_cells < ring->capacity) {
        ring->clean_cells += cells == 1;
        if (HF_UNLIKELY(atomic_load_explicit(stale, memory_order_relaxed) == hf_ring_marker(next)))
            atomic_store_explicit(stale, 0, memory_order_relaxed);
    }
    cell->size = size;
    atomic_store_explicit(&cell->marker, hf_ring_marker(ring->position), memory_order_release);
    hf_ring_pass(ring, cells);
}

/* Where to write a piece of `cells` cells (at most half the ring), or NULL while the ring is too full. */
static inline struct hf_cell *hf_ring_reserve(struct hf_ring *ring, uint32_t cells)
{
    uint32_t to_end = cells == 1 ? 1 : hf_ring_cells_to_end(ring);
    if (!hf_ring_has_room(ring, cells + (cells > to_end ? to_end : 0)))
        return NULL;
    if (HF_UNLIKELY(cells > to_end))
        hf_ring_publish(ring, HF_CELL_SKIP, to_end);
    return hf_ring_cell(ring, ring->position);
}

static inline void hf_cell_fetch_for_writing(const struct hf_cell *cell)
{
#ifdef __x86_64__
    /* For baseline x86-64, __builtin_prefetch emits only a prefetch for reading. */
    __asm__("prefetchw %0" : : "m"(*cell));
#else
    __builtin_prefetch(cell, 1);
#endif
}

/* Prefetches the next piece's cache lines for writing, so that the misses overlap the work that leads to a reply. If
 * this were done much sooner, the reader's polling would take the lines back. */
static inline void hf_ring_expect_to_write(const struct hf_ring *ring)
{
    if (!ring->cells)
        return;
    hf_cell_fetch_for_writing(hf_ring_cell(ring, ring->position));
    for (uint32_t i = ring->expected_cells; HF_UNLIKELY(i); i--)
        hf_cell_fetch_for_writing(hf_ring_cell(ring, ring->position + i));
}

/* Call at each poll of the marker, so that the data's cache misses overlap the marker's instead of following it. */
static inline void hf_ring_expect_to_read(const struct hf_ring *ring)
{
    for (uint32_t i = ring->expected_cells; HF_UNLIKELY(i); i--)
        __builtin_prefetch(hf_ring_cell(ring, ring->position + i));
}

/* The reader's next piece, or NULL. */
static inline struct hf_cell *hf_ring_peek(const struct hf_ring *ring)
{
    struct hf_cell *cell = hf_ring_cell(ring, ring->position);
    hf_ring_expect_to_read(ring);
    return atomic_load_explicit(&cell->marker, memory_order_acquire) == hf_ring_marker(ring->position) ? cell : NULL;
}

static inline void hf_ring_consume(struct hf_ring *ring, uint32_t cells)
{
    hf_ring_pass(ring, cells);
    atomic_store_explicit(&ring->header->consumed, ring->position, memory_order_release);
}
