/* A ring buffer in shared memory with one writer and one reader. A frame travels through it in one or more pieces.
 * Either process can die at any instruction without harming the other, because a piece becomes visible all at once, by
 * a single store to its `marker`. A small frame's header, payload and marker share one cache line. */
#pragma once

#include "libmpi/transport/peer.h"
#include "proto/layout/control_block.h"

enum {
    HF_CELL_BYTES = 64,
    /* The most payload cells to prefetch for the next piece. If the reader prefetched more, it would take cache lines
     * away from the writer while the writer is still filling them. */
    HF_MOST_EXPECTED_CELLS = 4,
};

/* A ring is an array of cells, each one cache line. This is the first cell of a piece of a frame. If the piece's data
 * is too long for `small`, all of the data goes in the cells that follow. */
struct hf_cell {
    _Atomic uint32_t marker; /* tells the reader that the piece is complete, by becoming hf_ring_marker(position) */
    uint32_t size;           /* bytes of data, or HF_CELL_SKIP, or HF_CELL_IN_BUFFER */
    struct hf_frame frame;   /* the frame's header; read only from its first piece */
    char small[HF_CELL_BYTES - 8 - sizeof(struct hf_frame)];
};

_Static_assert(sizeof(struct hf_cell) == HF_CELL_BYTES, "a cell is a cache line");

/* A cell with this `size` holds no data, and tells the reader that the next piece is at the start of the ring. */
#define HF_CELL_SKIP UINT32_MAX

/* A cell with this `size` has its data in a buffer of the reader's receive pool (pool.h). `small` then holds a struct
 * hf_buffered_piece, which says which buffer. */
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
    uint32_t limit; /* for the writer: the end of the free space, as of its last look at the reader's position */
    /* For the writer: how many one-cell pieces it has written in a row, up to `capacity`. Longer pieces leave payload
     * in the `marker` fields of later cells, where the reader could mistake it for a marker. After a whole lap of
     * one-cell pieces no such payload is left, and the writer can stop checking for it. */
    uint32_t clean_cells;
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

/* Returns where to write a piece of `cells` cells (at most half the ring), or NULL if the ring is too full. */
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

/* Prefetches, for writing, the cells that the next piece will use. Call it on receiving from the peer, so that the
 * cache misses overlap the work of preparing a reply. If it were called much sooner, the peer, which polls these cells,
 * would pull them back into its own cache before they were written. */
static inline void hf_ring_expect_to_write(const struct hf_ring *ring)
{
    if (!ring->cells)
        return;
    hf_cell_fetch_for_writing(hf_ring_cell(ring, ring->position));
    for (uint32_t i = ring->expected_cells; HF_UNLIKELY(i); i--)
        hf_cell_fetch_for_writing(hf_ring_cell(ring, ring->position + i));
}

/* Prefetches the payload cells of the next piece. The reader calls it each time it polls the marker, so that the cache
 * misses on the payload overlap the miss on the marker instead of following it. */
static inline void hf_ring_expect_to_read(const struct hf_ring *ring)
{
    for (uint32_t i = ring->expected_cells; HF_UNLIKELY(i); i--)
        __builtin_prefetch(hf_ring_cell(ring, ring->position + i));
}

/* Returns the next piece to read, or NULL if none has been written yet. */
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
