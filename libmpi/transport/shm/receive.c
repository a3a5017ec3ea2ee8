/* Receives frames through shared memory. A poll checks each ring to this process, and each slot of its receive pool
 * that a sender has marked as pending. */
#include <assert.h>
#include <stdlib.h>

#include "libmpi/client/daemon.h"
#include "libmpi/progress/progress.h"
#include "libmpi/transport/shm/link.h"
#include "libmpi/transport/shm/ring_file.h"
#include "proto/base/crash_point.h"

enum { PIECES_PER_POLL = 64, LOOKS_FOR_AN_ANSWER = 1024 };

static struct hf_shm_link **readers; /* the peers that send to this process through a ring, not a pool slot */
static size_t reader_count;
static uint32_t newest_seen;

static struct hf_pool own_pool;
static struct hf_shm_link **slot_senders; /* for each slot of `own_pool`, its sender; NULL until the slot is used */

static inline __attribute__((always_inline)) enum hf_shortcut
deliver(struct hf_peer *peer, const struct hf_frame *frame, const char *data, uint32_t size)
{
    enum hf_shortcut shortcut = HF_SHORTCUT_DECLINED;
    if (peer->intake.payload_left) {
        hf_intake_add(peer, data, size);
    } else if (!(shortcut = hf_intake_shortcut(peer, frame, data, size))) {
        hf_intake_begin(peer, frame);
        hf_intake_add(peer, data, size);
    }
    return shortcut;
}

__attribute__((noinline)) static void read_from_buffer(struct hf_shm_link *link, const struct hf_cell *cell)
{
    struct hf_buffered_piece piece;
    memcpy(&piece, cell->small, sizeof piece);
    assert(own_pool.memory && piece.buffer < HF_POOL_BUFFERS && piece.size <= HF_POOL_BUFFER_BYTES);
    deliver(link->peer, &cell->frame, own_pool.memory->buffers[piece.buffer], piece.size);
    hf_pool_give_back(&own_pool, piece.buffer);
    hf_ring_consume(&link->in, 1);
}

/* Delivers the pieces of frames in the link's incoming ring. Stops early if the message layer expects no more frames
 * (HF_SHORTCUT_SATED), since checking for another would cost a cache miss and delay the return to the program. */
static void read_pieces(struct hf_shm_link *link)
{
    enum hf_shortcut shortcut = HF_SHORTCUT_DECLINED;
    size_t most = PIECES_PER_POLL;
    struct hf_ring *ring = &link->in;
    struct hf_peer *peer = link->peer;
    struct hf_cell *cell;
    while (shortcut != HF_SHORTCUT_SATED && most-- && (cell = hf_ring_peek(ring))) {
        uint32_t size = cell->size;
        if (HF_UNLIKELY(size >= HF_CELL_IN_BUFFER)) {
            if (size == HF_CELL_SKIP)
                hf_ring_consume(ring, hf_ring_cells_to_end(ring));
            else
                read_from_buffer(link, cell);
            continue;
        }
        shortcut = deliver(peer, &cell->frame, hf_cell_data(cell, size), size);
        HF_CRASH_POINT("ring.piece_read");
        hf_ring_consume(ring, hf_ring_cells_for(size));
    }
    hf_order_before_wake();
    if (HF_UNLIKELY(atomic_load_explicit(&ring->header->writer_waits, memory_order_relaxed))) {
        atomic_store(&ring->header->writer_waits, 0);
        hf_wake_mailbox(link->mailbox);
    }
}

static void read_all_pieces(struct hf_shm_link *link)
{
    while (link->in.cells && hf_ring_peek(&link->in))
        read_pieces(link);
}

/* Makes each newly used slot of the receive pool the incoming ring of its sender's link. `marked` holds bits 64 *
 * `word` onwards of the pool's bitmap of slots that may have data. */
static void adopt_slots(uint32_t word, uint64_t marked)
{
    for (; marked; marked &= marked - 1) {
        uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(marked);
        if (slot_senders[index])
            continue;
        struct hf_slot *slot = &own_pool.memory->slots[index];
        struct hf_shm_link *link = slot_senders[index] = hf_peer_of(slot->header.label.from)->link;
        assert(!link->in.cells);
        link->in = hf_ring_in_slot(slot);
    }
}

static void adopt_new_slots(void)
{
    for (uint32_t word = 0; word < own_pool.slot_count / 64; word++)
        adopt_slots(word, own_pool.memory->header.pending[word]);
}

static bool read_slot(uint32_t index)
{
    struct hf_shm_link *link = slot_senders[index];
    if (!link->in.cells || !hf_ring_peek(&link->in))
        return false;
    read_pieces(link);
    if (link->in.cells && hf_ring_peek(&link->in))
        hf_pool_mark_pending(&own_pool, index);
    return true;
}

static bool poll_pool(void)
{
    bool happened = false;
    for (uint32_t word = 0; word < own_pool.slot_count / 64; word++) {
        _Atomic uint64_t *pending = &own_pool.memory->header.pending[word];
        uint64_t marked = *pending;
        if (!marked)
            continue;
        adopt_slots(word, marked);
        /* Clear the bits before reading the slots. Clearing them afterwards could erase the bit for a piece that
         * arrived meanwhile. */
        *pending &= ~marked;
        for (; marked; marked &= marked - 1)
            happened |= read_slot(word * 64 + (uint32_t)__builtin_ctzll(marked));
    }
    return happened;
}

static void adopt_pool(uint32_t place)
{
    assert(!own_pool.memory);
    if (!hf_pool_map(&own_pool, place))
        hf_daemon_abort(MPI_ERR_NO_MEM, "cannot map the shared memory that peers send to");
    slot_senders = hf_allocate(own_pool.slot_count * sizeof *slot_senders);
    hf_progress_add(&(struct hf_poller){.poll = poll_pool});
}

static void adopt_ring(struct hf_shm_link *link, uint32_t place)
{
    /* If the peer has sent through a slot in the receive pool, empty that slot first: its data was sent before any in
     * the new ring. */
    adopt_new_slots();
    read_all_pieces(link);
    link->earlier_balance -= link->in.position;
    if (!hf_ring_map(&link->in, link->in_place = place))
        hf_daemon_abort(MPI_ERR_NO_MEM, "cannot map a peer's shared-memory ring");
    *HF_APPEND(readers, reader_count) = link;
}

/* Maps the rings and the receive pool that senders have created for this process since the last call. It takes the
 * oldest first: a sender may have moved from a slot of the pool to a ring, and the slot must be read before the
 * ring. */
__attribute__((noinline)) static void adopt_new_rings(void)
{
    struct region {
        uint32_t place, from;
    } *regions = NULL;
    size_t count = 0;
    uint32_t last = newest_seen;
    struct hf_ring_label label;
    for (uint32_t place = newest_seen = atomic_load(&hf_state.mailbox->newest_ring); place != last;
         place = label.earlier) {
        if (!hf_ring_file_read(place, &label, sizeof label))
            hf_daemon_abort(MPI_ERR_OTHER, "cannot read a peer's shared-memory ring");
        if (label.to == hf_state.proc)
            *HF_APPEND(regions, count) = (struct region){place, label.from};
    }
    while (count--) {
        if (regions[count].from == HF_ANY_SENDER)
            adopt_pool(regions[count].place);
        else
            adopt_ring(hf_peer_of(regions[count].from)->link, regions[count].place);
    }
    free(regions);
}

bool hf_shm_poll(void)
{
    bool happened = false;
    if (HF_UNLIKELY(atomic_load_explicit(&hf_state.mailbox->newest_ring, memory_order_relaxed) != newest_seen)) {
        adopt_new_rings();
        happened = true;
    }
    for (size_t i = 0; i < reader_count; i++) {
        if (hf_ring_peek(&readers[i]->in)) {
            read_pieces(readers[i]);
            hf_ring_expect_to_write(&readers[i]->out);
            happened = true;
        }
    }
    if (HF_UNLIKELY(!hf_list_empty(&hf_shm_blocked)))
        happened |= hf_shm_push_blocked();
    return happened;
}

void hf_shm_listen(struct hf_peer *peer)
{
    struct hf_shm_link *link = peer->link;
    if (!link->in.cells)
        return;
    const _Atomic uint32_t *marker = &hf_ring_cell(&link->in, link->in.position)->marker;
    uint32_t awaited = hf_ring_marker(link->in.position);
    for (int looks = LOOKS_FOR_AN_ANSWER; atomic_load_explicit(marker, memory_order_relaxed) != awaited;) {
        if (!--looks)
            return;
        hf_ring_expect_to_read(&link->in);
    }
    read_pieces(link);
    hf_ring_expect_to_write(&link->out);
}

void hf_shm_close_in(struct hf_shm_link *link)
{
    adopt_new_rings();
    adopt_new_slots();
    read_all_pieces(link);
    for (size_t i = 0; i < reader_count; i++)
        if (readers[i] == link)
            readers[i] = readers[--reader_count];
    if (link->in_place) {
        hf_ring_file_discard(link->in_place, HF_RING_HEADER_BYTES, hf_ring_size(link->in_place));
        hf_ring_unmap(&link->in);
    }
    link->in = (struct hf_ring){0};
    link->in_place = 0;
}

void hf_shm_forget_in(void)
{
    free(readers);
    free(slot_senders);
    readers = slot_senders = NULL;
    reader_count = newest_seen = 0;
    own_pool = (struct hf_pool){0};
}
