#include "libmpi/transport/peer.h"

#include <stdlib.h>

#include "libmpi/base/statistics.h"
#include "libmpi/client/connected.h"
#include "libmpi/client/peers.h"
#include "libmpi/client/proc_map.h"
#include "libmpi/gpu/pinned.h"
#include "libmpi/progress/progress.h"
#include "libmpi/transport/staging.h"
#include "proto/base/map.h"

/* A queued frame with its own copy of the payload. It frees itself once it is sent. */
struct posted_frame {
    struct hf_outgoing outgoing;
    struct hf_cursor data;
    char payload[];
};

struct hf_frame_handler hf_frame_handlers[HF_FRAME_KINDS];
struct hf_peer_table hf_peers;

static void (*attach_transport)(struct hf_peer *peer);
static void (**listeners)(struct hf_peer *peer);
static size_t listener_count;
static struct hf_peer **foreigners; /* processes of other jobs */
static size_t foreigner_count;

static struct hf_peer *foreign_peer(uint32_t name)
{
    static struct hf_map by_name;
    struct hf_peer *peer = hf_map_get(&by_name, name);
    if (peer)
        return peer;
    hf_map_put(&by_name, name, peer = *HF_APPEND(foreigners, foreigner_count) = hf_allocate(sizeof *peer));
    peer->proc = name;
    peer->state = hf_proc_exists(name) ? HF_PEER_ALIVE : HF_PEER_LEFT;
    hf_list_init(&peer->queue);
    attach_transport(peer);
    return peer;
}

struct hf_peer *hf_peer_create(uint32_t proc)
{
    if (hf_is_foreign(proc))
        return foreign_peer(proc);
    if (proc >= hf_peers.size) {
        uint32_t size = HF_MAX(proc + 1, hf_peers.size * 2);
        hf_peers.by_proc = hf_reallocate(hf_peers.by_proc, size, sizeof *hf_peers.by_proc);
        memset(hf_peers.by_proc + hf_peers.size, 0, (size - hf_peers.size) * sizeof *hf_peers.by_proc);
        hf_peers.size = size;
    }
    struct hf_peer *peer = hf_allocate(sizeof *peer);
    peer->proc = proc;
    hf_list_init(&peer->queue);
    attach_transport(peer);
    return hf_peers.by_proc[proc] = peer;
}

void hf_outgoing_finish(struct hf_outgoing *outgoing, int error)
{
    hf_list_remove(&outgoing->link);
    if (outgoing->packed) {
        hf_pinned_free(outgoing->packed);
        outgoing->packed = NULL;
    }
    outgoing->sent(outgoing, error);
}

static void drop_queue(struct hf_peer *peer)
{
    struct hf_outgoing *outgoing;
    while ((outgoing = HF_LIST_FIRST(&peer->queue, struct hf_outgoing, link))) {
        if (outgoing->payload_left && !outgoing->packed)
            outgoing->data->position += outgoing->payload_left;
        hf_outgoing_finish(outgoing, peer->state == HF_PEER_LEFT ? MPI_SUCCESS : MPIX_ERR_PROC_FAILED);
    }
}

void hf_peer_push(struct hf_peer *peer)
{
    /* Do not recurse. If a frame's `sent` callback queues another frame, the outer call of this function will send
     * it. */
    if (peer->pushing)
        return;
    peer->pushing = true;
    if (peer->state)
        drop_queue(peer);
    else
        peer->transport->push(peer);
    peer->pushing = false;
}

void hf_peer_send(struct hf_peer *peer, struct hf_outgoing *outgoing)
{
    peer->was_sent_to = true;
    outgoing->begun = false;
    outgoing->payload_left = hf_frame_payload(&outgoing->frame);
    outgoing->header_sent = 0;
    outgoing->packed = NULL;
    if (HF_UNLIKELY(hf_gpu_supported) && peer->proc != hf_state.proc)
        hf_staging_fetch(outgoing);
    hf_list_append(&peer->queue, &outgoing->link);
    hf_news = true;
    hf_peer_push(peer);
}

static void free_posted(struct hf_outgoing *outgoing, HF_UNUSED int error)
{
    free(outgoing);
}

static struct posted_frame *make_posted(const struct hf_outgoing *model, size_t payload_size)
{
    struct posted_frame *posted = hf_reallocate(NULL, sizeof *posted + payload_size, 1);
    posted->outgoing = *model;
    posted->outgoing.data = &posted->data;
    posted->outgoing.sent = free_posted;
    posted->data = hf_cursor_of_bytes(posted->payload, payload_size);
    return posted;
}

void hf_peer_post(struct hf_peer *peer, const struct hf_frame *frame, const void *payload)
{
    if (hf_peer_try_send(peer, frame, payload))
        return;
    struct posted_frame *posted = make_posted(
        &(struct hf_outgoing){.frame = *frame, .may_wait = frame->kind == HF_FRAME_CREDIT}, hf_frame_payload(frame));
    if (posted->data.size)
        memcpy(posted->payload, payload, posted->data.size);
    hf_peer_send(peer, &posted->outgoing);
}

char *hf_peer_post_before(struct hf_list *place, const struct hf_frame *frame)
{
    struct posted_frame *posted =
        make_posted(&(struct hf_outgoing){.frame = *frame, .payload_left = frame->size}, frame->size);
    hf_list_append(place, &posted->outgoing.link);
    return posted->payload;
}

void hf_intake_collect(struct hf_peer *peer)
{
    size_t size = peer->intake.frame.size;
    peer->intake.owner = size && size <= 64 * HF_KIB ? hf_reallocate(NULL, size, 1) : NULL;
    peer->spare_cursor = hf_cursor_of_bytes(peer->intake.owner, size);
    peer->intake.into = peer->intake.owner ? &peer->spare_cursor : NULL;
}

void hf_intake_drop_collected(struct hf_peer *peer)
{
    free(peer->intake.owner);
    peer->intake.owner = NULL;
}

void hf_peer_withdraw(HF_UNUSED struct hf_peer *peer, struct hf_outgoing *outgoing)
{
    if (outgoing->begun) {
        struct posted_frame *rest = make_posted(outgoing, outgoing->packed ? 0 : outgoing->payload_left);
        if (rest->data.size)
            hf_cursor_pack(outgoing->data, rest->payload, rest->data.size);
        hf_list_append(&outgoing->link, &rest->outgoing.link);
    } else {
        hf_pinned_free(outgoing->packed);
    }
    outgoing->packed = NULL;
    hf_list_remove(&outgoing->link);
}

void hf_peer_watch(struct hf_peer *peer)
{
    if (!peer->watched && !peer->state)
        hf_daemon_watch(peer->proc);
    peer->watched = true;
}

void hf_peer_report_broken(struct hf_peer *peer, const char *cause)
{
    if (!peer->broken && !peer->state)
        hf_daemon_report_broken(peer->proc, cause);
    peer->broken = true;
}

void hf_peers_listen(void (*listener)(struct hf_peer *peer))
{
    for (size_t i = 0; i < listener_count; i++)
        if (listeners[i] == listener)
            return;
    *HF_APPEND(listeners, listener_count) = listener;
}

static void tell_listeners(struct hf_peer *peer)
{
    hf_news = hf_alarm = true;
    for (size_t i = 0; i < listener_count; i++)
        listeners[i](peer);
}

void hf_peer_drained(struct hf_peer *peer)
{
    if (peer->state != HF_PEER_CONDEMNED)
        return;
    peer->state = HF_PEER_FAILED;
    if (peer->intake.payload_left && hf_frame_handlers[peer->intake.frame.kind].cut)
        hf_frame_handlers[peer->intake.frame.kind].cut(peer);
    hf_staging_drop(peer);
    peer->intake = (struct hf_intake){0};
    tell_listeners(peer);
}

static void on_lost(const uint32_t *procs, size_t count, bool with_node)
{
    /* Mark all the processes dead before delivering their last frames, so that the list of the dead is complete
     * when the first operation fails. */
    for (size_t i = 0; i < count; i++) {
        struct hf_peer *peer = hf_peer_of(procs[i]);
        if (peer->has_verdict)
            continue;
        peer->has_verdict = true;
        peer->state = HF_PEER_CONDEMNED;
        peer->finalizing = false;
        hf_state.faults_seen = true;
        *HF_APPEND(hf_peers.dead, hf_peers.dead_count) = peer->proc;
        hf_note_failure(peer->proc, with_node);
    }
    for (size_t i = 0; i < count; i++) {
        struct hf_peer *peer = hf_peer_of(procs[i]);
        if (peer->state != HF_PEER_CONDEMNED)
            continue;
        peer->transport->drain(peer, with_node);
        hf_peer_push(peer);
    }
}

void hf_peer_give_up(struct hf_peer *peer, enum hf_peer_state state)
{
    peer->finalizing = false;
    if (state == HF_PEER_FAILED) {
        peer->state = HF_PEER_CONDEMNED;
        hf_state.faults_seen = true;
        peer->transport->drain(peer, true);
        hf_peer_push(peer);
    } else {
        peer->state = HF_PEER_LEFT;
        hf_peer_push(peer);
        tell_listeners(peer);
    }
}

static void on_left(uint32_t proc, enum hf_leaving stage, uint32_t farewell)
{
    struct hf_peer *peer = hf_peer_of(proc);
    peer->farewell_due = farewell;
    if (peer->state)
        return;
    peer->finalizing = stage == HF_LEFT_FINALIZING;
    if (stage == HF_LEFT_FOR_GOOD)
        hf_peer_give_up(peer, HF_PEER_LEFT);
}

static void on_farewell(struct hf_peer *peer)
{
    peer->farewell_seen = peer->intake.frame.cookie;
}

bool hf_peer_is_spent(const struct hf_peer *peer)
{
    return !hf_peer_is_dead(peer) && hf_peer_has_finalized(peer) &&
           (peer->farewell_seen >= peer->farewell_due || peer->broken);
}

/* Returns the peer at index `i`, where this job's processes come first and other jobs' follow. Returns NULL if no peer
 * has been created for that process. */
static struct hf_peer *peer_at(size_t i)
{
    return i < hf_peers.size ? hf_peers.by_proc[i] : foreigners[i - hf_peers.size];
}

uint32_t hf_peers_say_farewell(struct hf_runs *told)
{
    static uint32_t number;
    number++;
    for (size_t i = 0; i < hf_peers.size + foreigner_count; i++) {
        struct hf_peer *peer = peer_at(i);
        if (!peer || !peer->remote || !peer->was_sent_to || peer->state)
            continue;
        hf_peer_post(peer, &(struct hf_frame){.kind = HF_FRAME_FAREWELL, .cookie = number}, NULL);
        hf_runs_add(told, peer->proc, 1);
    }
    return number;
}

bool hf_peer_has_unsent(struct hf_peer *peer)
{
    return !hf_list_empty(&peer->queue) || (peer->transport->check_in_flight && peer->transport->check_in_flight(peer));
}

void hf_peers_flush(void)
{
    hf_progress();
    for (size_t i = 0; i < hf_peers.size + foreigner_count; i++) {
        struct hf_peer *peer = peer_at(i);
        if (!peer)
            continue;
        if (!hf_list_empty(&peer->queue))
            hf_peer_watch(peer);
        HF_WAIT_UNTIL(hf_list_empty(&peer->queue), NULL);
        if (peer->transport->flush)
            peer->transport->flush(peer);
    }
}

uint64_t hf_peers_balance(struct hf_runs running, bool *has_unsent)
{
    uint64_t balance = 0;
    *has_unsent = false;
    for (uint32_t proc = 0; proc < hf_peers.size; proc++) {
        struct hf_peer *peer = hf_peers.by_proc[proc];
        if (!peer)
            continue;
        *has_unsent |= !hf_list_empty(&peer->queue) || peer->intake.payload_left;
        if (hf_runs_cover(running, proc, 1)) {
            balance += peer->transport->balance ? peer->transport->balance(peer) : 0;
        } else {
            hf_peer_watch(peer);
            *has_unsent |= !hf_peer_is_spent(peer);
        }
    }
    return balance;
}

void hf_peers_attach_again(void)
{
    for (uint32_t proc = 0; proc < hf_peers.size; proc++) {
        struct hf_peer *peer = hf_peers.by_proc[proc];
        if (!peer)
            continue;
        if (peer->transport->forget)
            peer->transport->forget(peer);
        attach_transport(peer);
        if (peer->watched && !peer->state)
            hf_daemon_watch(proc);
    }
}

void hf_peers_start(void (*attach)(struct hf_peer *peer))
{
    attach_transport = attach;
    hf_daemon_on_lost(on_lost);
    hf_daemon_on_left(on_left);
    hf_frame_handlers[HF_FRAME_FAREWELL].end = on_farewell;
}
