/* Sends frames through shared memory. A large payload goes in pieces, so that the receiver can copy one piece out while
 * the sender copies the next in. */
#include <errno.h>

#include "libmpi/base/settings.h"
#include "libmpi/progress/progress.h"
#include "libmpi/progress/progress_thread.h"
#include "libmpi/transport/shm/link.h"
#include "libmpi/transport/shm/ring_file.h"
#include "proto/base/crash_point.h"

enum {
    LARGEST_RING_SHIFT = 18,
    /* If HOLDFAST_RING_MEMORY allows less than 2^ROOMY_RING_SHIFT bytes for a ring to each peer, frames go through the
     * peers' shared receive pools (pool.h) instead. */
    ROOMY_RING_SHIFT = 16,
    /* A peer counts as busy, and gets a full-size ring, if this process sends it BUSY_FRAMES out of RECENT_FRAMES
     * consecutive frames. Only frames that go through receive pools are counted. */
    BUSY_FRAMES = 32,
    RECENT_FRAMES = 1024,
    MOST_PROMOTED_PEERS = 16,
    SMALLEST_PIECE = 4 * HF_KIB,
    USUAL_PIECE = 16 * HF_KIB,
    LARGEST_PIECE = 32 * HF_KIB,
    PIECES_PER_FRAME = 8,
    PIECES_PER_TURN = 8,
    CELLS_FETCHED_AHEAD = 16,
};

struct hf_list hf_shm_blocked = HF_LIST_INIT(hf_shm_blocked);

static uint32_t frames_through_slots, promoted_peers;

static void note_blocked(void)
{
    static bool errand;
    hf_progress_thread_errand(&errand, !hf_list_empty(&hf_shm_blocked));
}

static unsigned ring_shift(void)
{
    unsigned shift = LARGEST_RING_SHIFT;
    while (shift > HF_SMALLEST_RING_SHIFT &&
           ((uint64_t)hf_state.control_block->mailbox_count << shift) > (uint64_t)hf_settings.ring_memory)
        shift--;
    return shift;
}

static bool make_ring(struct hf_shm_link *link)
{
    uint32_t place = hf_ring_file_reserve(ring_shift()), sent = link->out.position;
    if (!place || !hf_ring_file_commit(place, 0, HF_RING_HEADER_BYTES + hf_ring_size(place)) ||
        !hf_ring_map(&link->out, place)) {
        int cause = errno;
        if (place)
            hf_ring_file_discard(place, 0, HF_RING_HEADER_BYTES + hf_ring_size(place));
        errno = cause;
        return false;
    }
    HF_CRASH_POINT("ring.made");
    struct hf_ring_label *label = &link->out.header->label;
    *label = (struct hf_ring_label){.from = hf_state.proc, .to = link->peer->proc};
    while (!atomic_compare_exchange_weak(&hf_state.control_block->mailboxes[link->mailbox].newest_ring, &label->earlier,
                                         place))
        continue;
    link->out_slot = -1;
    link->earlier_balance += sent;
    link->peer->transport = &hf_shm_by_ring;
    return true;
}

static bool open_link(struct hf_shm_link *link)
{
    if (ring_shift() >= ROOMY_RING_SHIFT ||
        (link->out_slot = hf_pool_join(&link->pool, link->peer->proc, link->mailbox)) < 0)
        return make_ring(link);
    link->out = hf_ring_in_slot(&link->pool.memory->slots[link->out_slot]);
    link->peer->transport = &hf_shm_by_slot;
    return true;
}

/* Replaces this sender's slot in the peer's receive pool with a full-size ring, which is faster. Does nothing if the
 * sender or the receiver already has `most_peers` such rings; that limit bounds the sender's memory and the cost of the
 * receiver's polls. A failed attempt counts towards the limit, so that it is not retried for ever. */
static void promote(struct hf_shm_link *link, uint32_t most_peers)
{
    _Atomic uint32_t *at_receiver = &link->pool.memory->header.promoted;
    if (promoted_peers >= most_peers || *at_receiver >= most_peers || (*at_receiver)++ >= most_peers)
        return;
    promoted_peers++;
    make_ring(link);
}

static void count_frame(struct hf_shm_link *link)
{
    if (++frames_through_slots - link->counted_since > RECENT_FRAMES) {
        link->counted_since = frames_through_slots;
        link->recent_frames = 0;
    }
    if (++link->recent_frames == BUSY_FRAMES)
        promote(link, MOST_PROMOTED_PEERS);
}

static inline __attribute__((always_inline)) bool write_whole(struct hf_shm_link *link, const struct hf_frame *frame,
                                                              const void *payload, size_t size, uint32_t cells)
{
    struct hf_cell *cell;
    if (!link->out.cells || !(cell = hf_ring_reserve(&link->out, cells)))
        return false;
    hf_copy(cells == 1 ? cell->small : (char *)(cell + 1), payload, size);
    cell->frame = *frame;
    HF_CRASH_POINT("ring.frame_written");
    hf_ring_publish(&link->out, (uint32_t)size, cells);
    HF_CRASH_POINT("ring.frame_published");
    /* Prefetch a cell further ahead for writing. The reader's cache still holds the cells from the last lap, so a burst
     * of sends would otherwise stall on each one. */
    if (cells == 1)
        hf_cell_fetch_for_writing(hf_ring_cell(&link->out, link->out.position + CELLS_FETCHED_AHEAD));
    hf_wake_mailbox(link->mailbox);
    return true;
}

bool hf_shm_try_send(struct hf_peer *peer, const struct hf_frame *frame, const void *payload)
{
    size_t size = hf_frame_payload(frame);
    /* Frames of one cell get their own inlined copy of write_whole, from which the compiler drops the code for longer
     * frames. */
    if (hf_ring_cells_for(size) == 1)
        return write_whole(peer->link, frame, payload, size, 1);
    return size <= SMALLEST_PIECE && write_whole(peer->link, frame, payload, size, hf_ring_cells_for(size));
}

static inline __attribute__((always_inline)) size_t piece_size(const struct hf_ring *ring,
                                                               const struct hf_outgoing *outgoing)
{
    size_t size = HF_MIN(HF_MAX(outgoing->frame.size / PIECES_PER_FRAME, USUAL_PIECE), LARGEST_PIECE);
    size = HF_MIN(size, (size_t)ring->capacity * HF_CELL_BYTES / 4) / HF_CELL_BYTES * HF_CELL_BYTES;
    size_t to_end = (size_t)(hf_ring_cells_to_end(ring) - 1) * HF_CELL_BYTES;
    if (to_end >= SMALLEST_PIECE)
        size = HF_MIN(size, to_end);
    return HF_MIN(size, outgoing->payload_left);
}

static bool write_to_buffer(struct hf_shm_link *link, struct hf_outgoing *outgoing, size_t *size)
{
    struct hf_cell *cell = hf_ring_reserve(&link->out, 1);
    int buffer = cell ? hf_pool_borrow(&link->pool) : -1;
    if (buffer < 0)
        return false;
    *size = HF_MIN(outgoing->payload_left, HF_POOL_BUFFER_BYTES);
    hf_outgoing_pack(outgoing, link->pool.memory->buffers[buffer], *size);
    struct hf_buffered_piece piece = {(uint32_t)buffer, (uint32_t)*size};
    memcpy(cell->small, &piece, sizeof piece);
    cell->frame = outgoing->frame;
    hf_ring_publish(&link->out, HF_CELL_IN_BUFFER, 1);
    return true;
}

static inline bool write_to_ring(struct hf_shm_link *link, struct hf_outgoing *outgoing, size_t size)
{
    uint32_t cells = hf_ring_cells_for(size);
    struct hf_cell *cell = hf_ring_reserve(&link->out, cells);
    if (!cell)
        return false;
    if (size)
        hf_outgoing_pack(outgoing, hf_cell_data(cell, size), size);
    cell->frame = outgoing->frame;
    hf_ring_publish(&link->out, (uint32_t)size, cells);
    return true;
}

/* Writes the frame's next piece to a peer that has a receive pool. Returns the number of payload bytes written, or -1
 * if there is no room. */
__attribute__((noinline)) static ssize_t write_with_pool(struct hf_shm_link *link, struct hf_outgoing *outgoing)
{
    /* If this sender's slot in the pool is more than half full, move to a full-size ring: the peer may be computing,
     * and a full slot would make sends wait for it. Only half of the MOST_PROMOTED_PEERS rings may be made for this
     * reason; the rest are kept for peers that get many frames. */
    if (link->out_slot >= 0 && !hf_ring_has_room(&link->out, HF_SLOT_CELLS / 2))
        promote(link, MOST_PROMOTED_PEERS / 2);
    size_t size = piece_size(&link->out, outgoing);
    bool buffered = size < outgoing->payload_left && write_to_buffer(link, outgoing, &size);
    if (!buffered && !write_to_ring(link, outgoing, size))
        return -1;
    if (link->out_slot >= 0) {
        hf_pool_mark_pending(&link->pool, (unsigned)link->out_slot);
        if (!outgoing->begun)
            count_frame(link);
    }
    return (ssize_t)size;
}

static bool write_piece(struct hf_shm_link *link, struct hf_outgoing *outgoing)
{
    ssize_t size;
    if (HF_UNLIKELY(link->pool.memory)) {
        if ((size = write_with_pool(link, outgoing)) < 0)
            return false;
    } else if (!write_to_ring(link, outgoing, (size_t)(size = (ssize_t)piece_size(&link->out, outgoing)))) {
        return false;
    }
    hf_wake_mailbox(link->mailbox);
    outgoing->begun = true;
    outgoing->payload_left -= (size_t)size;
    HF_CRASH_POINT("ring.piece_published");
    return true;
}

void hf_shm_push(struct hf_peer *peer)
{
    struct hf_shm_link *link = peer->link;
    struct hf_outgoing *outgoing;
    /* A receiver that keeps up would let this loop hold the library's lock for a whole message. */
    size_t pieces_left = hf_state.multiple ? PIECES_PER_TURN : SIZE_MAX;
    while ((outgoing = HF_LIST_FIRST(&peer->queue, struct hf_outgoing, link))) {
        if (HF_UNLIKELY(!link->out.cells) && !open_link(link)) {
            hf_outgoing_finish(outgoing, hf_fail(MPI_ERR_NO_MEM, "cannot make a shared-memory ring: %m"));
        } else if ((outgoing->begun && !--pieces_left) || !write_piece(link, outgoing)) {
            if (hf_list_empty(&link->blocked))
                hf_list_append(&hf_shm_blocked, &link->blocked);
            note_blocked();
            return;
        } else if (!outgoing->payload_left) {
            hf_outgoing_finish(outgoing, MPI_SUCCESS);
        }
    }
}

bool hf_shm_push_blocked(void)
{
    bool happened = false;
    struct hf_list waiting;
    struct hf_shm_link *link;
    hf_list_move(&waiting, &hf_shm_blocked);
    while ((link = HF_LIST_FIRST(&waiting, struct hf_shm_link, blocked))) {
        struct hf_ring before = link->out;
        hf_list_remove(&link->blocked);
        hf_peer_push(link->peer);
        happened |= link->out.position != before.position || link->out.cells != before.cells;
    }
    note_blocked();
    return happened;
}

void hf_shm_ask_for_room(void)
{
    HF_LIST_EACH (link, &hf_shm_blocked, struct hf_shm_link, blocked)
        atomic_store(&link->out.header->writer_waits, 1);
}

void hf_shm_close_out(struct hf_shm_link *link)
{
    hf_list_remove(&link->blocked);
    note_blocked();
    if (link->out.cells && link->out_slot < 0) {
        hf_ring_unmap(&link->out);
        promoted_peers -= link->pool.memory != NULL;
    }
    hf_pool_unmap(&link->pool);
    link->out = (struct hf_ring){0};
}

void hf_shm_forget_out(void)
{
    hf_list_init(&hf_shm_blocked);
    promoted_peers = 0;
}
