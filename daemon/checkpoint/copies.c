#include "daemon/checkpoint/copies.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/resources.h"
#include "daemon/checkpoint/bulk_receive.h"
#include "daemon/checkpoint/bulk_send.h"
#include "daemon/checkpoint/holders.h"
#include "daemon/checkpoint/rebuild.h"
#include "daemon/net/network.h"
#include "daemon/record/requests.h"
#include "proto/base/crash_point.h"

/* Attempts to fetch a part are a third of a node timeout apart. A dead sender is therefore evicted well before the
 * attempts run out, and another holder can be tried. */
enum { FETCH_ATTEMPTS = 9, RETRIES_PER_TIMEOUT = 3 };

#define KIND(NAME) HF__PART_NOTE__KIND__##NAME
#define NOTE(NAME, key, ...)                                                                                      \
    HF_MESSAGE(PartNote, part_note, .kind = KIND(NAME), .id = (key).id, .rank = (key).rank, .shard = (key).shard, \
               __VA_ARGS__)

static void send_note(const struct hf_job *job, uint64_t to, Hf__PartNote *note)
{
    note->restarts = job->record->restarts;
    hf_job_send(job, to, HF_JOB_MESSAGE(PART, .part = note));
}

/* Sends `note` with the part's name and size, and with the data too if the part is small. `part` is either the shard
 * that the note names, or the whole part, from which that shard is then computed. */
static void send_with_contents(const struct hf_job *job, uint64_t to, Hf__PartNote *note, const struct hf_part *part)
{
    size_t size = hf_shard_bytes(part->part_bytes, note->shard, part->needed);
    note->name = part->name;
    note->needed = part->needed;
    note->part_bytes = part->part_bytes;
    if (part->small)
        note->contents = (ProtobufCBinaryData){
            size, part->key.shard ? hf_duplicate(part->small, size)
                                  : hf_small_shard(part->small, part->part_bytes, note->shard, part->needed)};
    send_note(job, to, note);
    free(note->contents.data);
}

static struct hf_part_key key_of_copy(const struct hf_part *part, size_t position)
{
    return (struct hf_part_key){part->key.id, part->key.rank, part->needed > 1 ? (uint32_t)position + 1 : 0};
}

static void ask_to_copy(struct hf_job *job, struct hf_part *part, size_t position)
{
    struct hf_part_key key = key_of_copy(part, position);
    struct hf_copy *copy = &part->copies[position];
    if (copy->node != hf_daemon.self->id) {
        send_with_contents(job, copy->node, NOTE(COPY, key, ), part);
    } else if (!key.shard) {
        copy->made = part->is_counted_on = true;
    } else if (!hf_part_find(job, key)) {
        struct hf_part *shard = hf_part_add(job, key, part->name, part->needed);
        shard->origin = copy->node;
        shard->is_counted_on = true;
        hf_rebuild_start(job, shard);
    }
}

/* Finds a new node for each of the part's copies or shards whose assigned node is gone, and asks it to fetch that copy
 * or shard. */
static void replace_lost(struct hf_job *job, struct hf_part *part)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    uint64_t taken[HF_HOLDER_LIMIT];
    size_t count = 0;
    for (struct hf_copy *copy = part->copies; copy < part->copies + part->copy_count; copy++) {
        if ((copy->made ? hf_view_has : hf_view_is_present)(view, copy->node))
            taken[count++] = copy->node;
        else
            *copy = (struct hf_copy){0};
    }
    for (size_t position = 0; position < part->copy_count; position++) {
        struct hf_copy *copy = &part->copies[position];
        if (!copy->node && (copy->node = hf_ring_pick(&hf_store_of(job)->ring, hf_daemon.self->id, position,
                                                      part->copy_count, taken, count))) {
            taken[count++] = copy->node;
            ask_to_copy(job, part, position);
        }
    }
    hf_part_report(job, part, false);
}

void hf_copies_spread(struct hf_job *job, struct hf_part *part)
{
    const struct hf_ring *ring = &hf_store_of(job)->ring;
    part->needed = ring->needed;
    part->is_temporary = part->needed > 1;
    hf_list_append(&job->checkpoints->storing, &part->storing);
    part->copies = hf_allocate(ring->holder_count * sizeof *part->copies);
    for (; part->copy_count < ring->holder_count; part->copy_count++)
        part->copies[part->copy_count].node = ring->holders[part->copy_count];
    for (size_t position = 0; !part->problem && position < part->copy_count; position++)
        ask_to_copy(job, part, position);
    hf_part_report(job, part, false);
}

void hf_copies_conclude(struct hf_job *job, struct hf_part *part, const char *cause)
{
    part->source = part->retry_at_ms = 0;
    if (cause && !part->problem)
        part->problem = hf_format("%s cannot get a copy: %s", hf_daemon.self->name, cause);
    if (part->origin)
        send_note(job, part->origin, NOTE(COPIED, part->key, .problem = part->problem));
    else if (!part->problem && !part->is_temporary && (part->key.shard || part->needed == 1))
        hf_job_publish(job, HF_JOB_FACT(HELD, .held = NOTE(COPY, part->key, )));
    HF_CRASH_POINT("part.copy_made");
    hf_rebuild_soon(job);
    hf_store_wake(job);
}

static void retry_later(struct hf_job *job, struct hf_part *part, const char *cause)
{
    if (part->retry_at_ms)
        return;
    if (++part->attempts < FETCH_ATTEMPTS)
        part->retry_at_ms = hf_now_ms() + hf_daemon.cluster->settings.node_timeout_ms / RETRIES_PER_TIMEOUT;
    else
        hf_copies_conclude(job, part, cause);
}

/* Returns the part or shard that `label` names if this node is fetching it, and otherwise NULL. Sets `*job`. */
static struct hf_part *awaiting(struct hf_bulk_label label, struct hf_job **job)
{
    *job = hf_job_find(label.job);
    struct hf_part *part = *job ? hf_part_find(*job, (struct hf_part_key){label.id, label.rank, label.shard}) : NULL;
    return part && part->source ? part : NULL;
}

static struct hf_image *begin_receiving(struct hf_bulk_header header)
{
    struct hf_job *job;
    struct hf_part *part = awaiting(header.label, &job);
    if (!part || header.part_bytes <= HF_SMALL_PART_BYTES || header.part_bytes > HF_PART_BYTES_LIMIT)
        return NULL;
    uint64_t bytes = hf_shard_bytes(header.part_bytes, part->key.shard, part->needed);
    struct hf_image *image = hf_store_begin_image(job, part->key, part->name, (struct hf_image_wish){.bytes = bytes});
    if (!image && errno != EAGAIN) {
        hf_copies_conclude(job, part, strerror(errno));
        errno = 0;
    }
    return image;
}

static void on_received(struct hf_bulk_header header, struct hf_image *image, int cause)
{
    struct hf_job *job;
    struct hf_part *part = awaiting(header.label, &job);
    if (part && !cause) {
        hf_image_finish(part->image = hf_image_retain(image), 0);
        part->part_bytes = header.part_bytes;
    }
    hf_image_release(image);
    if (part && cause == ECONNRESET)
        retry_later(job, part, strerror(cause));
    else if (part)
        hf_copies_conclude(job, part, cause ? strerror(cause) : NULL);
}

static const struct hf_bulk_receiver receiver = {begin_receiving, on_received};

static uint64_t choose_source(const struct hf_job *job, const struct hf_part *part)
{
    const Hf__Version *version = hf_version_by_id(job->record, part->key.id);
    struct hf_holders holders = {0};
    uint64_t source = 0;
    if (version && hf_version_holders(version, part->key.rank, &holders) &&
        !(source = hf_holders_source(&holders, part->key.shard, part->attempts % 2)))
        source = hf_holders_source(&holders, part->key.shard, 0);
    free(holders.all);
    return source;
}

static void ask_for(struct hf_job *job, struct hf_part *part)
{
    part->retry_at_ms = 0;
    part->source = part->origin ? part->origin : choose_source(job, part);
    /* If no node has this part or shard, compute it from the surviving shards. But do not compute a shard that is
     * wanted only to rebuild the whole part (`is_temporary`), since that would need the whole part first. */
    if (!part->source && part->needed > 1 && !(part->key.shard && part->is_temporary))
        hf_rebuild_start(job, part);
    else if (!hf_view_has(hf_daemon.cluster->view, part->source))
        hf_copies_conclude(job, part, "every node that held one has been lost");
    else if (!hf_bulk_listen(&receiver))
        hf_copies_conclude(job, part, strerror(errno));
    else
        send_note(job, part->source, NOTE(WANT, part->key, .port = hf_bulk_port()));
}

struct hf_part *hf_copies_fetch(struct hf_job *job, const Hf__Version *version, uint32_t rank, uint32_t shard,
                                bool is_temporary)
{
    struct hf_part_key key = {version->request->id, rank, shard};
    struct hf_part *part = hf_part_find(job, key);
    if (!part && rank < hf_version_ranks(version)) {
        part = hf_part_add(job, key, version->request->commit->name, hf_version_needed(version, rank));
        part->is_temporary = is_temporary;
        ask_for(job, part);
    } else if (part && !is_temporary && (part->origin || part->is_temporary)) {
        /* This node is now to keep a copy that it fetched for temporary use, or before the version was committed. The
         * commit may not name this node as a holder, so have hf_copies_conclude announce the copy in a `held` fact. */
        part->origin = 0;
        part->is_temporary = false;
        if (hf_part_is_here(part))
            hf_copies_conclude(job, part, NULL);
    }
    return part;
}

void hf_copies_replace(struct hf_job *job, struct hf_part_key key, const struct hf_image *damaged)
{
    const Hf__Version *version = hf_version_by_id(job->record, key.id);
    struct hf_part *part = hf_part_find(job, key);
    if (!version || !part || !damaged || part->image != damaged)
        return;
    bool is_temporary = part->is_temporary;
    hf_part_drop(job, part);
    hf_copies_fetch(job, version, key.rank, key.shard, is_temporary);
}

static void take_contents(struct hf_job *job, struct hf_part *part, const Hf__PartNote *note)
{
    if (note->part_bytes > HF_SMALL_PART_BYTES ||
        note->contents.len != hf_shard_bytes(note->part_bytes, part->key.shard, part->needed)) {
        hf_copies_conclude(job, part, "it came malformed");
    } else if (!hf_memory_can_take(note->contents.len)) {
        hf_copies_conclude(job, part, strerror(ENOMEM));
    } else {
        part->part_bytes = note->part_bytes;
        part->small = hf_duplicate(note->contents.data, note->contents.len);
        hf_copies_conclude(job, part, NULL);
    }
}

static void on_copy(struct hf_job *job, uint64_t from, struct hf_part_key key, const Hf__PartNote *note)
{
    struct hf_part *part = hf_part_find(job, key);
    if (job->record->finished || note->restarts != job->record->restarts ||
        hf_request_was_decided(job->record, key.id) || !note->needed || note->needed > HF_HOLDER_LIMIT)
        return;
    if (part) {
        /* This node has been asked for this copy before. The asking node may have missed the answer while this node was
         * absent, so if the fetch has ended, answer again. */
        if (part->origin == from && !part->source)
            hf_copies_conclude(job, part, NULL);
        return;
    }
    part = hf_part_add(job, key, note->name, note->needed);
    part->origin = from;
    part->is_counted_on = true;
    if (note->contents.len)
        take_contents(job, part, note);
    else
        ask_for(job, part);
}

static void on_unsent(struct hf_bulk_label label, uint64_t node, const char *problem)
{
    const struct hf_job *job = hf_job_find(label.job);
    if (job)
        send_note(job, node, NOTE(UNSENT, label, .problem = (char *)problem));
}

static void on_want(const struct hf_job *job, uint64_t from, struct hf_part_key key, uint16_t port)
{
    struct hf_bulk_label label = {job->id, key.id, key.rank, key.shard};
    const struct hf_part *part = hf_part_find(job, key);
    if (!hf_part_is_here(part))
        part = hf_part_find(job, (struct hf_part_key){key.id, key.rank, 0});
    if (!hf_part_is_here(part))
        on_unsent(label, from, "its holder has dropped it");
    else if (part->small)
        send_with_contents(job, from, NOTE(SENT, key, ), part);
    else
        hf_bulk_send(
            (struct hf_shipment){
                {label, part->part_bytes}, part->image, part->key.shard ? 0 : key.shard, part->needed, on_unsent},
            from, hf_network_address_of(from), port);
}

static void on_copied(struct hf_job *job, uint64_t from, struct hf_part_key key, const char *problem)
{
    struct hf_part *part = hf_part_find(job, (struct hf_part_key){key.id, key.rank, 0});
    for (size_t position = 0; part && position < part->copy_count; position++) {
        if (part->copies[position].node != from || key_of_copy(part, position).shard != key.shard)
            continue;
        part->copies[position].made = true;
        if (*problem && !part->problem)
            part->problem = hf_format("%s", problem);
    }
    if (part)
        hf_part_report(job, part, false);
}

void hf_checkpoints_receive(struct hf_job *job, uint64_t from, const Hf__PartNote *note)
{
    struct hf_part_key key = {note->id, note->rank, note->shard};
    struct hf_part *part = hf_part_find(job, key);
    if (note->shard > HF_HOLDER_LIMIT)
        return;
    if (note->kind == KIND(COPY))
        on_copy(job, from, key, note);
    else if (note->kind == KIND(WANT))
        on_want(job, from, key, (uint16_t)note->port);
    else if (note->kind == KIND(COPIED))
        on_copied(job, from, key, note->problem);
    else if (note->kind == KIND(UNSENT) && part && part->source == from)
        retry_later(job, part, note->problem);
    else if (note->kind == KIND(SENT) && part && part->source)
        take_contents(job, part, note);
}

void hf_copies_view_changed(struct hf_job *job)
{
    HF_LIST_EACH (part, &job->checkpoints->parts, struct hf_part, link) {
        if (part->source && !(part->origin ? hf_view_has : hf_view_is_present)(hf_daemon.cluster->view, part->source))
            ask_for(job, part);
        else if (part->copies)
            replace_lost(job, part);
    }
}

void hf_copies_tick(struct hf_job *job)
{
    uint64_t now_ms = hf_now_ms();
    HF_LIST_EACH (part, &job->checkpoints->parts, struct hf_part, link)
        if (part->retry_at_ms && part->retry_at_ms <= now_ms)
            ask_for(job, part);
}

void hf_copies_serialize(struct hf_archive *archive)
{
    hf_bulk_serialize(archive, &receiver);
}

void hf_copies_ask_again(struct hf_job *job)
{
    HF_LIST_EACH (part, &job->checkpoints->parts, struct hf_part, link)
        if (part->source)
            ask_for(job, part);
}
