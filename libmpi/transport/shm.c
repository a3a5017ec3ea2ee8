/* Frames between ranks on one node. A sender makes its ring to a peer on first use. On a node with many ranks it takes
 * a slot in the peer's receive pool instead (pool.h), and makes rings only to its busiest peers. Large payloads go in
 * pieces, so that the two copies overlap. */
#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "libmpi/base/settings.h"
#include "libmpi/client/daemon.h"
#include "libmpi/progress/progress.h"
#include "libmpi/progress/progress_thread.h"
#include "libmpi/transport/pool.h"
#include "libmpi/transport/ring_file.h"
#include "libmpi/transport/transports.h"
#include "proto/base/crash_point.h"

enum {
    LARGEST_RING_SHIFT = 18,
    /* Pools are used where a ring to every peer would be smaller than this. */
    ROOMY_RING_SHIFT = 16,
    /* A peer is busy if it gets BUSY_FRAMES of the RECENT_FRAMES that went through slots, or half fills its slot. */
    BUSY_FRAMES = 32,
    RECENT_FRAMES = 1024,
    MOST_BUSY_PEERS = 16,
    SMALLEST_PIECE = 4 * HF_KIB,
    USUAL_PIECE = 8 * HF_KIB,
    LARGEST_PIECE = 32 * HF_KIB,
    PIECES_PER_FRAME = 8,
    PIECES_PER_POLL = 64,
    CELLS_FETCHED_AHEAD = 16,
    LOOKS_FOR_AN_ANSWER = 1024,
};

struct link {
    struct hf_ring out, in;
    struct hf_peer *peer;
    uint32_t mailbox;
    uint32_t in_place;      /* 0 unless `in` is a ring of its own */
    struct hf_list blocked; /* while the queue waits for room */
    struct hf_pool pool;    /* the peer's, if this process has had a slot there */
    int out_slot;           /* -1 unless `out` is a slot */
    uint32_t recent_frames, counted_since;
};

static struct link **readers; /* whose `in` is a ring of its own */
static size_t reader_count;
static uint32_t newest_seen;
static struct hf_list blocked = HF_LIST_INIT(blocked);

static struct hf_pool own_pool;
static struct link **slot_senders; /* for each slot of that pool; NULL until it is first marked */
static uint32_t frames_through_slots, busy_peers;

static bool try_send(struct hf_peer *peer, const struct hf_frame *frame, const void *payload);
static void push(struct hf_peer *peer);
static void listen_briefly(struct hf_peer *peer);
static void drain(struct hf_peer *peer, bool node_lost);

static const struct hf_transport by_ring = {
    .try_send = try_send, .push = push, .listen = listen_briefly, .drain = drain};
static const struct hf_transport by_slot = {.push = push, .listen = listen_briefly, .drain = drain};

static void note_blocked(void)
{
    static bool errand;
    hf_progress_thread_errand(&errand, !hf_list_empty(&blocked));
}

static bool map_ring(struct hf_ring *ring, uint32_t place)
{
    char *memory = hf_ring_file_map(place, HF_RING_HEADER_BYTES + hf_ring_size(place));
    if (memory)
        *ring = hf_ring_at((void *)memory, (void *)(memory + HF_RING_HEADER_BYTES),
                           (uint32_t)(hf_ring_size(place) / HF_CELL_BYTES));
    return memory;
}

static struct hf_ring ring_in_slot(struct hf_slot *slot)
{
    return hf_ring_at(&slot->header, slot->cells, HF_SLOT_CELLS);
}

static unsigned ring_shift(void)
{
    unsigned shift = LARGEST_RING_SHIFT;
    while (shift > HF_SMALLEST_RING_SHIFT &&
           ((uint64_t)hf_state.control_block->mailbox_count << shift) > (uint64_t)hf_settings.ring_memory)
        shift--;
    return shift;
}

static bool make_ring(struct link *link)
{
    uint32_t place = hf_ring_file_reserve(ring_shift());
    if (!place || !hf_ring_file_commit(place, 0, HF_RING_HEADER_BYTES + hf_ring_size(place)) ||
        !map_ring(&link->out, place)) {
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
    link->peer->transport = &by_ring;
    return true;
}

static bool open_link(struct link *link)
{
    if (ring_shift() >= ROOMY_RING_SHIFT ||
        (link->out_slot = hf_pool_join(&link->pool, link->peer->proc, link->mailbox)) < 0)
        return make_ring(link);
    link->out = ring_in_slot(&link->pool.memory->slots[link->out_slot]);
    link->peer->transport = &by_slot;
    return true;
}

/* Counts a frame that is about to go through a slot, and moves a busy peer to a ring. If that fails, the slot serves.
 */
static void promote_if_busy(struct link *link)
{
    if (busy_peers == MOST_BUSY_PEERS)
        return;
    if (++frames_through_slots - link->counted_since > RECENT_FRAMES) {
        link->counted_since = frames_through_slots;
        link->recent_frames = 0;
    }
    if (++link->recent_frames >= BUSY_FRAMES || !hf_ring_has_room(&link->out, HF_SLOT_CELLS / 2)) {
        link->recent_frames = 0;
        busy_peers += make_ring(link);
    }
}

static inline __attribute__((always_inline)) bool write_whole(struct link *link, const struct hf_frame *frame,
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
    /* The reader's cache has it from the last lap, and a burst would stall on each such line in turn. */
    if (cells == 1)
        hf_cell_fetch_for_writing(hf_ring_cell(&link->out, link->out.position + CELLS_FETCHED_AHEAD));
    hf_wake_mailbox(link->mailbox);
    return true;
}

static bool try_send(struct hf_peer *peer, const struct hf_frame *frame, const void *payload)
{
    size_t size = hf_frame_payload(frame);
    /* Apart, so that the compiler drops what one cell does not need. */
    if (hf_ring_cells_for(size) == 1)
        return write_whole(peer->link, frame, payload, size, 1);
    return size <= SMALLEST_PIECE && write_whole(peer->link, frame, payload, size, hf_ring_cells_for(size));
}

static size_t piece_size(const struct hf_ring *ring, const struct hf_outgoing *outgoing)
{
    size_t size = HF_MIN(HF_MAX(outgoing->frame.size / PIECES_PER_FRAME, USUAL_PIECE), LARGEST_PIECE);
    size = HF_MIN(size, (size_t)ring->capacity * HF_CELL_BYTES / 4) / HF_CELL_BYTES * HF_CELL_BYTES;
    size_t to_end = (size_t)(hf_ring_cells_to_end(ring) - 1) * HF_CELL_BYTES;
    if (to_end >= SMALLEST_PIECE)
        size = HF_MIN(size, to_end);
    return HF_MIN(size, outgoing->payload_left);
}

static bool write_to_buffer(struct link *link, struct hf_outgoing *outgoing, size_t *size)
{
    struct hf_cell *cell = hf_ring_reserve(&link->out, 1);
    int buffer = cell ? hf_pool_borrow(&link->pool) : -1;
    if (buffer < 0)
        return false;
    *size = HF_MIN(outgoing->payload_left, HF_POOL_BUFFER_BYTES);
    hf_cursor_pack(outgoing->data, link->pool.memory->buffers[buffer], *size);
    struct hf_buffered_piece piece = {(uint32_t)buffer, (uint32_t)*size};
    memcpy(cell->small, &piece, sizeof piece);
    cell->frame = outgoing->frame;
    hf_ring_publish(&link->out, HF_CELL_IN_BUFFER, 1);
    return true;
}

static inline bool write_to_ring(struct link *link, struct hf_outgoing *outgoing, size_t size)
{
    uint32_t cells = hf_ring_cells_for(size);
    struct hf_cell *cell = hf_ring_reserve(&link->out, cells);
    if (!cell)
        return false;
    if (size)
        hf_cursor_pack(outgoing->data, hf_cell_data(cell, size), size);
    cell->frame = outgoing->frame;
    hf_ring_publish(&link->out, (uint32_t)size, cells);
    return true;
}

/* For a peer with a pool. Returns the bytes of payload that it wrote, or -1. */
__attribute__((noinline)) static ssize_t write_with_pool(struct link *link, struct hf_outgoing *outgoing)
{
    if (link->out_slot >= 0 && !outgoing->begun)
        promote_if_busy(link);
    size_t size = piece_size(&link->out, outgoing);
    bool buffered = size < outgoing->payload_left && write_to_buffer(link, outgoing, &size);
    if (!buffered && !write_to_ring(link, outgoing, size))
        return -1;
    if (link->out_slot >= 0)
        hf_pool_mark_pending(&link->pool, (unsigned)link->out_slot);
    return (ssize_t)size;
}

static bool write_piece(struct link *link, struct hf_outgoing *outgoing)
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

static void push(struct hf_peer *peer)
{
    struct link *link = peer->link;
    struct hf_outgoing *outgoing;
    while ((outgoing = HF_LIST_FIRST(&peer->queue, struct hf_outgoing, link))) {
        if (HF_UNLIKELY(!link->out.cells) && !open_link(link)) {
            hf_outgoing_finish(outgoing, hf_fail(MPI_ERR_NO_MEM, "cannot make a shared-memory ring: %m"));
        } else if (!write_piece(link, outgoing)) {
            if (hf_list_empty(&link->blocked))
                hf_list_append(&blocked, &link->blocked);
            note_blocked();
            return;
        } else if (!outgoing->payload_left) {
            hf_outgoing_finish(outgoing, MPI_SUCCESS);
        }
    }
}

static inline enum hf_shortcut deliver(struct hf_peer *peer, const struct hf_frame *frame, const char *data,
                                       uint32_t size)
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

__attribute__((noinline)) static void read_from_buffer(struct link *link, const struct hf_cell *cell)
{
    struct hf_buffered_piece piece;
    memcpy(&piece, cell->small, sizeof piece);
    assert(own_pool.memory && piece.buffer < HF_POOL_BUFFERS && piece.size <= HF_POOL_BUFFER_BYTES);
    deliver(link->peer, &cell->frame, own_pool.memory->buffers[piece.buffer], piece.size);
    hf_pool_give_back(&own_pool, piece.buffer);
    hf_ring_consume(&link->in, 1);
}

/* Stops early once no further frame is expected: looking at the next cell would be a cache miss, and would hold up the
 * reply. */
static void read_pieces(struct link *link)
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

static void read_all_pieces(struct link *link)
{
    while (link->in.cells && hf_ring_peek(&link->in))
        read_pieces(link);
}

/* Learns who has taken the slots that are marked in one word of the bitmap. */
static void adopt_slots(uint32_t word, uint64_t marked)
{
    for (; marked; marked &= marked - 1) {
        uint32_t index = word * 64 + (uint32_t)__builtin_ctzll(marked);
        if (slot_senders[index])
            continue;
        struct hf_slot *slot = &own_pool.memory->slots[index];
        struct link *link = slot_senders[index] = hf_peer_of(slot->header.label.from)->link;
        assert(!link->in.cells);
        link->in = ring_in_slot(slot);
    }
}

static void adopt_new_slots(void)
{
    for (uint32_t word = 0; word < own_pool.slot_count / 64; word++)
        adopt_slots(word, own_pool.memory->header.pending[word]);
}

static bool read_slot(uint32_t index)
{
    struct link *link = slot_senders[index];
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
        /* Before reading, so that the mark of a later piece stays. */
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

static void adopt_ring(struct link *link, uint32_t place)
{
    /* What the peer put in its slot comes before all that is in the ring. */
    adopt_new_slots();
    read_all_pieces(link);
    if (!map_ring(&link->in, link->in_place = place))
        hf_daemon_abort(MPI_ERR_NO_MEM, "cannot map a peer's shared-memory ring");
    *HF_APPEND(readers, reader_count) = link;
}

/* Oldest first, since a ring may continue a slot of the pool. */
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

static bool push_blocked(void)
{
    bool happened = false;
    struct hf_list waiting;
    struct link *link;
    hf_list_move(&waiting, &blocked);
    while ((link = HF_LIST_FIRST(&waiting, struct link, blocked))) {
        struct hf_ring before = link->out;
        hf_list_remove(&link->blocked);
        hf_peer_push(link->peer);
        happened |= link->out.position != before.position || link->out.cells != before.cells;
    }
    note_blocked();
    return happened;
}

static bool poll_rings(void)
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
    if (HF_UNLIKELY(!hf_list_empty(&blocked)))
        happened |= push_blocked();
    return happened;
}

static void listen_briefly(struct hf_peer *peer)
{
    struct link *link = peer->link;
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

static void ask_for_room(void)
{
    HF_LIST_EACH (link, &blocked, struct link, blocked)
        atomic_store(&link->out.header->writer_waits, 1);
}

static void unmap_ring(const struct hf_ring *ring)
{
    munmap(ring->header, HF_RING_HEADER_BYTES + (size_t)ring->capacity * HF_CELL_BYTES);
}

/* The ring to the peer, and its pool, are the daemon's to free, when it gives the peer's mailbox to another. */
static void read_last_pieces(struct link *link)
{
    adopt_new_rings();
    adopt_new_slots();
    read_all_pieces(link);
    for (size_t i = 0; i < reader_count; i++)
        if (readers[i] == link)
            readers[i] = readers[--reader_count];
    hf_list_remove(&link->blocked);
    note_blocked();
    if (link->in_place) {
        hf_ring_file_discard(link->in_place, HF_RING_HEADER_BYTES, hf_ring_size(link->in_place));
        unmap_ring(&link->in);
    }
    if (link->out.cells && link->out_slot < 0) {
        unmap_ring(&link->out);
        busy_peers -= link->pool.memory != NULL;
    }
    hf_pool_unmap(&link->pool);
    link->in = link->out = (struct hf_ring){0};
    link->in_place = 0;
}

static void drain(struct hf_peer *peer, HF_UNUSED bool node_lost)
{
    read_last_pieces(peer->link);
    hf_peer_drained(peer);
}

static void on_peer_gone(struct hf_peer *peer)
{
    if (peer->state == HF_PEER_LEFT && peer->transport->drain == drain)
        read_last_pieces(peer->link);
}

void hf_shm_attach(struct hf_peer *peer, uint32_t mailbox)
{
    struct link *link = hf_allocate(sizeof *link);
    link->peer = peer;
    link->mailbox = mailbox;
    link->out_slot = -1;
    hf_list_init(&link->blocked);
    peer->transport = &by_ring;
    peer->link = link;
    /* A job may spawn for ever, so the rings of those that come and go must be given back. */
    if (peer->proc - hf_state.welcome->world_first >= hf_state.welcome->world_size)
        hf_peer_watch(peer);
}

void hf_shm_start(void)
{
    hf_peers_listen(on_peer_gone);
    hf_progress_add(&(struct hf_poller){.poll = poll_rings, .before_sleep = ask_for_room});
}
