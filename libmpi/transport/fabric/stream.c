/* Carries the stream of frames to a peer in chunks, each a message of the provider's with its position in the stream.
 * The sender keeps each chunk until the peer has acknowledged it. So the stream can return to TCP at any moment, by
 * sending those chunks again, and the fabric may lose whatever it has in flight. */
#include <stdlib.h>
#include <string.h>

#include "libmpi/transport/fabric/lane.h"

enum {
    WINDOW_BYTES = 4 * HF_MIB,
    WINDOW_CHUNKS = 512, /* since a provider may hold each in a buffer of the largest size */
    MOST_POSTED = 16,
    /* Acknowledgements ride on chunks. A receiver that has none to send answers after this much. */
    ACK_BYTES = WINDOW_BYTES / 4,
    ACK_CHUNKS = WINDOW_CHUNKS / 4,
    /* Longer chunks come from a pool, since the allocator would give their pages back and fault them in again. */
    SHORT_CHUNK_BYTES = 4 * HF_KIB,
    POOLED_CHUNKS = 80,
    VECTORS = 256,
};

#define PROBE UINT64_MAX /* as a position; `acked` then has the attempt */
#define ACK_WANTED ((uint64_t)1 << 63)

struct header {
    uint64_t token, position, acked;
};

struct hf_chunk {
    struct hf_work work;
    struct hf_list link;
    struct hf_lane *lane; /* NULL once only the provider needs the chunk */
    bool is_posted;
    size_t size;
    struct header header;
    char data[];
};

static struct hf_transport transport;
static struct hf_list pool = HF_LIST_INIT(pool), orphans = HF_LIST_INIT(orphans);
static size_t pool_count;

static size_t most_data(void)
{
    return hf_fabric.port.message_bytes - sizeof(struct header);
}

static void free_chunk(struct hf_chunk *chunk)
{
    hf_list_remove(&chunk->link);
    if (chunk->size <= SHORT_CHUNK_BYTES || pool_count == POOLED_CHUNKS) {
        free(chunk);
        return;
    }
    hf_list_append(pool.next, &chunk->link);
    pool_count++;
}

static void on_sent(struct hf_work *work, const char *problem)
{
    struct hf_chunk *chunk = (struct hf_chunk *)work;
    struct hf_lane *lane = chunk->lane;
    chunk->is_posted = false;
    if (!lane) {
        free_chunk(chunk);
        return;
    }
    lane->posted_count--;
    if (problem)
        hf_fabric_note_trouble(lane, problem);
    else if (!hf_list_empty(&lane->peer->queue))
        hf_lane_mark_busy(lane);
}

static struct hf_chunk *make_chunk(size_t size)
{
    struct hf_chunk *chunk = size > SHORT_CHUNK_BYTES ? HF_LIST_FIRST(&pool, struct hf_chunk, link) : NULL;
    if (chunk) {
        hf_list_remove(&chunk->link);
        pool_count--;
    } else {
        chunk = hf_reallocate(NULL, sizeof *chunk + (size > SHORT_CHUNK_BYTES ? HF_LONGEST_FABRIC_MESSAGE : size), 1);
        hf_list_init(&chunk->link);
    }
    chunk->work.done = on_sent;
    chunk->lane = NULL;
    chunk->is_posted = false;
    chunk->size = size;
    return chunk;
}

static void let_go(struct hf_chunk *chunk)
{
    if (chunk->lane)
        chunk->lane->kept_count--;
    if (!chunk->is_posted) {
        free_chunk(chunk);
        return;
    }
    if (chunk->lane)
        chunk->lane->posted_count--;
    chunk->lane = NULL;
    hf_list_remove(&chunk->link);
    hf_list_append(&orphans, &chunk->link);
}

void hf_stream_note_stopped(void)
{
    HF_LIST_EACH (chunk, &orphans, struct hf_chunk, link)
        free_chunk(chunk);
    HF_MAP_EACH (lane, &hf_fabric.by_proc, struct hf_lane) {
        lane->posted_count = 0;
        HF_LIST_EACH (chunk, &lane->kept, struct hf_chunk, link)
            chunk->is_posted = false;
    }
}

/* Returns whether the provider has taken the chunk. */
static bool post(struct hf_lane *lane, struct hf_chunk *chunk)
{
    size_t size = sizeof chunk->header + chunk->size;
    chunk->header.token = lane->peer_token;
    enum hf_posting posting = hf_fabric.provider->send(lane->endpoint, &chunk->header, size, &chunk->work);
    if (posting == HF_REFUSED)
        hf_fabric_note_trouble(lane, "a message was refused");
    chunk->is_posted = posting == HF_POSTED;
    return posting <= HF_FINISHED;
}

static bool post_with_ack(struct hf_lane *lane, struct hf_chunk *chunk)
{
    chunk->header.acked = lane->framing.received | (lane->wants_ack ? ACK_WANTED : 0);
    if (!post(lane, chunk))
        return false;
    lane->ack_sent = lane->framing.received;
    lane->chunks_since_ack = 0;
    lane->owes_ack = lane->wants_ack = false;
    return true;
}

/* A probe is as long as a chunk, since a path may carry short messages only. */
bool hf_stream_send_probe(struct hf_lane *lane)
{
    struct hf_chunk *chunk = make_chunk(most_data());
    memset(chunk->data, 0, chunk->size);
    chunk->header = (struct header){0, PROBE, lane->attempt};
    bool is_taken = post(lane, chunk);
    let_go(chunk);
    return is_taken;
}

static void post_kept(struct hf_lane *lane, struct hf_chunk *chunk)
{
    lane->unsent = post_with_ack(lane, chunk) ? NULL : chunk;
    lane->posted_count += chunk->is_posted;
    if (lane->unsent)
        hf_lane_mark_busy(lane);
}

/* Call it before `lane->framing` counts the chunk as sent. */
static void send_chunk(struct hf_lane *lane, struct hf_chunk *chunk)
{
    chunk->lane = lane;
    lane->kept_count++;
    chunk->header.position = lane->framing.sent;
    hf_list_append(&lane->kept, &chunk->link);
    *hf_fabric.provider->bytes_sent += chunk->size;
    hf_fabric.base->framing(lane->peer)->sent += chunk->size;
    post_kept(lane, chunk);
}

static bool has_room(const struct hf_lane *lane)
{
    return hf_lane_is_usable(lane) && !lane->unsent && lane->posted_count < MOST_POSTED &&
           lane->framing.sent - lane->acked < WINDOW_BYTES && lane->kept_count < WINDOW_CHUNKS;
}

static bool try_send(struct hf_peer *peer, const struct hf_frame *frame, const void *payload)
{
    struct hf_lane *lane = hf_lane_find(peer);
    size_t payload_bytes = hf_frame_payload(frame), size = sizeof *frame + payload_bytes;
    if (!has_room(lane) || size > most_data())
        return false;
    struct hf_chunk *chunk = make_chunk(size);
    memcpy(chunk->data, frame, sizeof *frame);
    if (payload_bytes)
        memcpy(chunk->data + sizeof *frame, payload, payload_bytes);
    send_chunk(lane, chunk);
    lane->framing.sent += size;
    return true;
}

/* Sends the MOVED frame over TCP, with the frames behind it hidden. */
static void push_marker(struct hf_lane *lane)
{
    struct hf_list later, *queue = &lane->peer->queue;
    hf_list_remove(&lane->marker.link);
    hf_list_move(&later, queue);
    hf_list_append(queue, &lane->marker.link);
    hf_fabric.base->transport->push(lane->peer);
    HF_LIST_EACH (outgoing, &later, struct hf_outgoing, link) {
        hf_list_remove(&outgoing->link);
        hf_list_append(queue, &outgoing->link);
    }
}

static void push(struct hf_peer *peer)
{
    struct hf_lane *lane = hf_lane_find(peer);
    if (HF_UNLIKELY(lane->marker_is_queued))
        push_marker(lane);
    while (!hf_list_empty(&peer->queue) && !lane->marker_is_queued && has_room(lane)) {
        struct iovec vectors[VECTORS];
        size_t count = VECTORS, size = hf_framing_gather(peer, vectors, &count, most_data());
        struct hf_chunk *chunk = make_chunk(size = HF_MIN(size, most_data()));
        for (size_t i = 0, at = 0; at < size; at += vectors[i++].iov_len)
            memcpy(chunk->data + at, vectors[i].iov_base, HF_MIN(vectors[i].iov_len, size - at));
        send_chunk(lane, chunk);
        struct hf_list finished = HF_LIST_INIT(finished);
        hf_framing_account(&lane->framing, peer, size, &finished);
        hf_framing_finish(&finished, MPI_SUCCESS);
    }
}

void hf_stream_ask_for_ack(struct hf_lane *lane)
{
    if (!hf_lane_is_waiting(lane) || lane->has_asked)
        return;
    lane->wants_ack = lane->has_asked = true;
    hf_stream_serve(lane);
}

static bool check_in_flight(struct hf_peer *peer)
{
    struct hf_lane *lane = hf_lane_find(peer);
    hf_stream_ask_for_ack(lane);
    return hf_lane_is_waiting(lane) && !peer->state;
}

static void on_marker_sent(struct hf_outgoing *marker, HF_UNUSED int error)
{
    HF_CONTAINER(marker, struct hf_lane, marker)->marker_is_queued = false;
}

void hf_stream_move(struct hf_lane *lane)
{
    /* MOVED takes up a position, so that no chunk is delivered before the frames that came over TCP. */
    lane->acked = lane->framing.sent++;
    lane->moved_at = lane->framing.sent;
    lane->has_asked = false;
    lane->marker =
        (struct hf_outgoing){.frame = {.kind = HF_FRAME_FABRIC, .flags = HF_LANE_MOVED}, .sent = on_marker_sent};
    lane->marker_is_queued = true;
    lane->peer->transport = &transport;
    hf_fabric.base->hand_over(lane->peer, true);
    hf_peer_send(lane->peer, &lane->marker);
}

void hf_stream_return(struct hf_lane *lane)
{
    struct hf_peer *peer = lane->peer;
    const struct hf_chunk *first = HF_LIST_FIRST(&lane->kept, struct hf_chunk, link);
    uint64_t position = first ? first->header.position : lane->framing.sent;
    struct hf_frame frame = {HF_FRAME_FABRIC, HF_LANE_RESUMED, .context = position,
                             .size = lane->framing.sent - position};
    char *again = hf_peer_post_before(lane->marker_is_queued ? lane->marker.link.next : peer->queue.next, &frame);
    HF_LIST_EACH (chunk, &lane->kept, struct hf_chunk, link) {
        again = mempcpy(again, chunk->data, chunk->size);
        let_go(chunk);
    }
    lane->unsent = NULL;
    lane->wants_ack = false;
    peer->transport = hf_fabric.base->transport;
    hf_fabric.base->hand_over(peer, false);
    hf_peer_push(peer);
}

void hf_stream_note_ack(struct hf_lane *lane, uint64_t position)
{
    struct hf_chunk *chunk;
    lane->silent_ticks = lane->stage == HF_LANE_CARRYING ? 0 : lane->silent_ticks;
    lane->has_asked = false;
    if (position <= lane->acked)
        return;
    lane->acked = position;
    while ((chunk = HF_LIST_FIRST(&lane->kept, struct hf_chunk, link)) &&
           chunk->header.position + chunk->size <= position)
        let_go(chunk);
    if (!lane->is_hung_up || !hf_list_empty(&lane->peer->queue))
        hf_lane_mark_busy(lane);
}

static void hang_up_if_unneeded(struct hf_lane *lane)
{
    const struct hf_framing *base = hf_fabric.base->framing(lane->peer);
    if (lane->is_hung_up || lane->acked < lane->moved_at || !base->detour || lane->resumed_got)
        return;
    lane->is_hung_up = true;
    hf_fabric.base->hang_up(lane->peer);
}

bool hf_stream_serve(struct hf_lane *lane)
{
    if (lane->stage != HF_LANE_CARRYING && lane->owes_ack) {
        lane->owes_ack = false;
        lane->chunks_since_ack = 0;
        hf_lane_signal(lane, HF_LANE_ACK, lane->ack_sent = lane->framing.received);
    }
    if (lane->unsent && hf_lane_is_usable(lane))
        post_kept(lane, lane->unsent);
    if (hf_lane_is_usable(lane))
        hf_peer_push(lane->peer);
    if (!hf_lane_is_usable(lane))
        return true;
    hang_up_if_unneeded(lane);
    if (lane->owes_ack || lane->wants_ack) {
        struct hf_chunk *chunk = make_chunk(0);
        chunk->header.position = lane->framing.sent;
        if (!post_with_ack(lane, chunk))
            hf_lane_mark_busy(lane);
        let_go(chunk);
    }
    return !lane->unsent;
}

/* Delivers those of the bytes at `position` that are new. None before them may be missing. */
static void deliver(struct hf_lane *lane, uint64_t position, const char *bytes, size_t size)
{
    size_t old = lane->framing.received - position;
    if (old >= size || lane->peer->state == HF_PEER_FAILED)
        return;
    hf_fabric.base->framing(lane->peer)->received += size - old;
    hf_framing_deliver(&lane->framing, lane->peer, bytes + old, size - old);
}

/* Delivers the chunks that were waiting for their turn. */
static void catch_up(struct hf_lane *lane)
{
    struct hf_chunk *chunk;
    while ((chunk = HF_LIST_FIRST(&lane->early, struct hf_chunk, link)) &&
           chunk->header.position <= lane->framing.received) {
        hf_list_remove(&chunk->link);
        deliver(lane, chunk->header.position, chunk->data, chunk->size);
        free_chunk(chunk);
    }
    if (lane->framing.received >= lane->ack_due) {
        lane->ack_due = UINT64_MAX;
        lane->owes_ack = true;
    }
    lane->owes_ack |= lane->framing.received - lane->ack_sent >= ACK_BYTES || lane->chunks_since_ack >= ACK_CHUNKS;
    if (lane->owes_ack)
        hf_lane_mark_busy(lane);
}

static void keep_early(struct hf_lane *lane, uint64_t position, const char *bytes, size_t size)
{
    struct hf_chunk *chunk = make_chunk(size);
    chunk->header.position = position;
    memcpy(chunk->data, bytes, size);
    struct hf_list *later = &lane->early;
    while (later->previous != &lane->early &&
           HF_CONTAINER(later->previous, struct hf_chunk, link)->header.position > position)
        later = later->previous;
    hf_list_append(later, &chunk->link);
}

/* Returns the lane that the message is for, or NULL if it is to be dropped. */
static struct hf_lane *read_header(const void *message, size_t size, struct header *header)
{
    if (size < sizeof *header || size > HF_LONGEST_FABRIC_MESSAGE)
        return NULL;
    memcpy(header, message, sizeof *header);
    struct hf_lane *lane = hf_map_get(&hf_fabric.by_token, header->token);
    return lane && lane->peer->state != HF_PEER_FAILED ? lane : NULL;
}

static void note_header(struct hf_lane *lane, const struct header *header, size_t size)
{
    hf_stream_note_ack(lane, header->acked & ~ACK_WANTED);
    /* The question may have overtaken some of the chunks that it is about. */
    if (header->acked & ACK_WANTED)
        lane->ack_due = header->position + size;
    lane->chunks_since_ack += size > 0;
}

void hf_fabric_deliver(const void *message, size_t size)
{
    struct header header;
    struct hf_lane *lane = read_header(message, size, &header);
    const char *bytes = (const char *)message + sizeof header;
    if (!lane)
        return;
    if (header.position == PROBE) {
        hf_lane_signal(lane, HF_LANE_ECHO, header.acked);
        return;
    }
    note_header(lane, &header, size -= sizeof header);
    if (header.position <= lane->framing.received)
        deliver(lane, header.position, bytes, size);
    else if (size)
        keep_early(lane, header.position, bytes, size);
    catch_up(lane);
}

bool hf_fabric_deliver_quietly(const void *message, size_t size)
{
    struct header header;
    struct hf_lane *lane = size > SHORT_CHUNK_BYTES && hf_fabric.is_open ? read_header(message, size, &header) : NULL;
    size -= sizeof header;
    /* The chunk must not end its frame, whose handler may do anything. */
    if (!lane || header.position != lane->framing.received || !hf_list_empty(&lane->early) ||
        !hf_fabric.base->framing(lane->peer)->detour || lane->peer->intake.payload_left <= size ||
        !lane->peer->intake.into || lane->peer->intake.into->type)
        return false;
    note_header(lane, &header, size);
    deliver(lane, header.position, (const char *)message + sizeof header, size);
    catch_up(lane);
    return true;
}

/* Reads what comes over TCP after MOVED, which is a RESUMED frame. Returns how many of the bytes belong to it. */
static size_t read_resumed(struct hf_peer *peer, const char *bytes, size_t size)
{
    struct hf_lane *lane = hf_lane_find(peer);
    struct hf_frame *frame = &lane->resumed;
    if (lane->resumed_got < sizeof *frame) {
        size = HF_MIN(size, sizeof *frame - lane->resumed_got);
        memcpy((char *)frame + lane->resumed_got, bytes, size);
        lane->resumed_got += size;
    } else {
        deliver(lane, frame->context, bytes, size = HF_MIN(size, frame->size));
        frame->context += size;
        frame->size -= size;
    }
    if (lane->resumed_got == sizeof *frame && !frame->size) {
        /* The stream may have left the fabric in the middle of a frame's header. */
        struct hf_framing *base = hf_fabric.base->framing(peer);
        base->frame = lane->framing.frame;
        base->header_got = lane->framing.header_got;
        base->detour = NULL;
        lane->framing.header_got = lane->resumed_got = 0;
        catch_up(lane);
    }
    return size;
}

void hf_stream_note_moved(struct hf_lane *lane)
{
    hf_fabric.base->framing(lane->peer)->detour = read_resumed;
    lane->framing.received++;
    lane->owes_ack = true;
    catch_up(lane);
}

void hf_stream_drop(struct hf_lane *lane)
{
    HF_LIST_EACH (chunk, &lane->kept, struct hf_chunk, link)
        let_go(chunk);
    HF_LIST_EACH (chunk, &lane->early, struct hf_chunk, link)
        free_chunk(chunk);
    lane->unsent = NULL;
}

void hf_stream_prepare(void)
{
    transport = *hf_fabric.base->transport;
    transport.try_send = try_send;
    transport.push = push;
    transport.check_in_flight = check_in_flight;
}
