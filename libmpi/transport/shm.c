/* Frames between ranks on one node. A sender makes its ring to a peer on first use, in the job's ring file. Large
 * payloads go in pieces, so that the two copies overlap. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "libmpi/base/settings.h"
#include "libmpi/client/daemon.h"
#include "libmpi/progress/progress.h"
#include "libmpi/progress/progress_thread.h"
#include "libmpi/transport/ring.h"
#include "libmpi/transport/transports.h"
#include "proto/base/crash_point.h"

enum {
    LARGEST_RING_SHIFT = 18,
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
    uint32_t mailbox, in_place;
    struct hf_list blocked; /* while the queue waits for room */
};

static struct link **readers;
static size_t reader_count;
static uint32_t newest_seen;
static struct hf_list blocked = HF_LIST_INIT(blocked);

static void note_blocked(void)
{
    static bool errand;
    hf_progress_thread_errand(&errand, !hf_list_empty(&blocked));
}

static bool map_ring(struct hf_ring *ring, uint32_t place)
{
    size_t size = hf_ring_size(place);
    off_t offset = (off_t)hf_ring_offset(place);
    char *memory =
        mmap(NULL, HF_RING_HEADER_BYTES + size, PROT_READ | PROT_WRITE, MAP_SHARED, hf_state.ring_file, offset);
    if (memory == MAP_FAILED)
        return false;
    uint32_t capacity = (uint32_t)(size / HF_CELL_BYTES);
    *ring =
        (struct hf_ring){(void *)memory, (void *)(memory + HF_RING_HEADER_BYTES), capacity, 0, capacity, capacity, 0};
    return true;
}

static bool make_ring(struct link *link)
{
    unsigned shift = LARGEST_RING_SHIFT;
    while (shift > HF_SMALLEST_RING_SHIFT &&
           ((uint64_t)hf_state.control_block->mailbox_count << shift) > (uint64_t)hf_settings.ring_memory)
        shift--;
    uint64_t page = (uint64_t)getpagesize();
    uint64_t size = (HF_RING_HEADER_BYTES + ((uint64_t)1 << shift) + page - 1) / page * page;
    /* Nothing starts at offset 0, which means no ring. */
    uint64_t offset = page + atomic_fetch_add(&hf_state.control_block->ring_file_bytes, size);
    uint32_t place = (uint32_t)(offset / HF_RING_HEADER_BYTES) << HF_RING_SHIFT_BITS | (shift - HF_SMALLEST_RING_SHIFT);
    if (hf_ring_offset(place) != offset || !hf_file_may_reach(offset + size)) {
        errno = EFBIG;
        return false;
    }
    /* Allocating now turns a lack of memory into an error instead of a SIGBUS. */
    while (fallocate(hf_state.ring_file, 0, (off_t)offset, (off_t)size))
        if (errno != EINTR)
            return false;
    if (!map_ring(&link->out, place))
        return false;
    HF_CRASH_POINT("ring.made");
    struct hf_ring_label *label = &link->out.header->label;
    *label = (struct hf_ring_label){.from = hf_state.proc, .to = link->peer->proc};
    while (!atomic_compare_exchange_weak(&hf_state.control_block->mailboxes[link->mailbox].newest_ring, &label->earlier,
                                         place))
        continue;
    return true;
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

static bool write_piece(struct link *link, struct hf_outgoing *outgoing)
{
    size_t size = piece_size(&link->out, outgoing);
    uint32_t cells = hf_ring_cells_for(size);
    struct hf_cell *cell = hf_ring_reserve(&link->out, cells);
    if (!cell)
        return false;
    if (size)
        hf_cursor_pack(outgoing->data, hf_cell_data(cell, size), size);
    cell->frame = outgoing->frame;
    hf_ring_publish(&link->out, (uint32_t)size, cells);
    hf_wake_mailbox(link->mailbox);
    outgoing->begun = true;
    outgoing->payload_left -= size;
    HF_CRASH_POINT("ring.piece_published");
    return true;
}

static void push(struct hf_peer *peer)
{
    struct link *link = peer->link;
    struct hf_outgoing *outgoing;
    while ((outgoing = HF_LIST_FIRST(&peer->queue, struct hf_outgoing, link))) {
        if (HF_UNLIKELY(!link->out.cells) && !make_ring(link)) {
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

/* It stops at a frame that was all that the process waited for: looking at the next cell would be a cache miss, and
 * would hold up the reply. */
static void read_pieces(struct link *link)
{
    enum hf_shortcut shortcut = HF_SHORTCUT_DECLINED;
    size_t most = PIECES_PER_POLL;
    struct hf_ring *ring = &link->in;
    struct hf_peer *peer = link->peer;
    struct hf_cell *cell;
    while (shortcut != HF_SHORTCUT_SATED && most-- && (cell = hf_ring_peek(ring))) {
        uint32_t size = cell->size;
        if (HF_UNLIKELY(size == HF_CELL_SKIP)) {
            hf_ring_consume(ring, hf_ring_cells_to_end(ring));
            continue;
        }
        const char *data = hf_cell_data(cell, size);
        if (peer->intake.payload_left) {
            hf_intake_add(peer, data, size);
        } else if (!(shortcut = hf_intake_shortcut(peer, &cell->frame, data, size))) {
            hf_intake_begin(peer, &cell->frame);
            hf_intake_add(peer, data, size);
        }
        HF_CRASH_POINT("ring.piece_read");
        hf_ring_consume(ring, hf_ring_cells_for(size));
    }
    hf_order_before_wake();
    if (HF_UNLIKELY(atomic_load_explicit(&ring->header->writer_waits, memory_order_relaxed))) {
        atomic_store(&ring->header->writer_waits, 0);
        hf_wake_mailbox(link->mailbox);
    }
}

static void adopt_new_rings(void)
{
    uint32_t last = newest_seen;
    struct hf_ring_label label;
    for (uint32_t place = newest_seen = atomic_load(&hf_state.mailbox->newest_ring); place != last;
         place = label.earlier) {
        if (pread(hf_state.ring_file, &label, sizeof label, (off_t)hf_ring_offset(place)) != sizeof label)
            hf_daemon_abort(MPI_ERR_OTHER, "cannot read a peer's shared-memory ring");
        if (label.to != hf_state.proc)
            continue;
        struct link *link = hf_peer_of(label.from)->link;
        if (!map_ring(&link->in, link->in_place = place))
            hf_daemon_abort(MPI_ERR_NO_MEM, "cannot map a peer's shared-memory ring");
        *HF_APPEND(readers, reader_count) = link;
    }
}

static bool push_blocked(void)
{
    bool happened = false;
    struct hf_list waiting;
    struct link *link;
    hf_list_move(&waiting, &blocked);
    while ((link = HF_LIST_FIRST(&waiting, struct link, blocked))) {
        uint32_t before = link->out.position;
        hf_list_remove(&link->blocked);
        hf_peer_push(link->peer);
        happened |= link->out.position != before;
    }
    note_blocked();
    return happened;
}

static bool poll_rings(void)
{
    bool happened = false;
    if (HF_UNLIKELY(atomic_load_explicit(&hf_state.mailbox->newest_ring, memory_order_relaxed) != newest_seen))
        adopt_new_rings();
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

static void unmap_ring(struct hf_ring *ring)
{
    if (ring->cells)
        munmap(ring->header, HF_RING_HEADER_BYTES + (size_t)ring->capacity * HF_CELL_BYTES);
    *ring = (struct hf_ring){0};
}

/* The ring to the peer is the daemon's to free, when it gives the peer's mailbox to another. */
static void read_last_pieces(struct link *link)
{
    adopt_new_rings();
    while (link->in.cells && hf_ring_peek(&link->in))
        read_pieces(link);
    for (size_t i = 0; i < reader_count; i++)
        if (readers[i] == link)
            readers[i] = readers[--reader_count];
    hf_list_remove(&link->blocked);
    note_blocked();
    if (link->in.cells)
        fallocate(hf_state.ring_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                  (off_t)hf_ring_offset(link->in_place) + HF_RING_HEADER_BYTES, (off_t)hf_ring_size(link->in_place));
    unmap_ring(&link->in);
    unmap_ring(&link->out);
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
    static const struct hf_transport transport = {
        .try_send = try_send, .push = push, .listen = listen_briefly, .drain = drain};
    struct link *link = hf_allocate(sizeof *link);
    link->peer = peer;
    link->mailbox = mailbox;
    hf_list_init(&link->blocked);
    peer->transport = &transport;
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
