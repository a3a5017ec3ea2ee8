#include "daemon/checkpoint/store.h"

#include <stdlib.h>

#include "daemon/checkpoint/disk.h"
#include "daemon/checkpoint/shards.h"

static void (*on_pool_news)(uint64_t job);

void hf_store_listen(void (*on_news)(uint64_t job))
{
    on_pool_news = on_news;
}

struct hf_checkpoints *hf_store_of(struct hf_job *job)
{
    struct hf_checkpoints *store = job->checkpoints;
    if (!store) {
        store = job->checkpoints = hf_allocate(sizeof *store);
        hf_list_init(&store->parts);
        hf_list_init(&store->rebuilding);
        hf_list_init(&store->storing);
        hf_list_init(&store->loans);
        store->pool = hf_pool_new(job, on_pool_news);
    }
    hf_ring_update(&store->ring, job);
    return store;
}

void hf_store_wake(struct hf_job *job)
{
    struct hf_procs *waiting = &job->checkpoints->waiting;
    for (size_t i = 0; i < waiting->count; i++)
        hf_job_upcalls.notify(job, waiting->ids[i], HF_NOTICE(CHECKPOINT_NEWS, .checkpoint_news = HF_EMPTY));
    hf_procs_clear(waiting);
}

/* Returns the part's key in `parts_by_key`. Versions' ids are odd and spread over all 64 bits, so the result is never
 * 0, and is unlikely to collide. */
static uint64_t hash_of(struct hf_part_key key)
{
    return key.id + ((uint64_t)key.shard << 32 | key.rank) * 2;
}

struct hf_part *hf_part_find(const struct hf_job *job, struct hf_part_key key)
{
    struct hf_part *part = job->checkpoints ? hf_map_get(&job->checkpoints->parts_by_key, hash_of(key)) : NULL;
    return part && part->key.id == key.id ? part : NULL;
}

struct hf_part *hf_part_add(struct hf_job *job, struct hf_part_key key, const char *name, uint32_t needed)
{
    struct hf_checkpoints *store = hf_store_of(job);
    struct hf_part *part = hf_allocate(sizeof *part);
    *part = (struct hf_part){.key = key,
                             .name = hf_format("%.*s", HF_CHECKPOINT_NAME_LIMIT, name),
                             .needed = needed,
                             .restarts = job->record->restarts,
                             .committed = hf_version_by_id(job->record, key.id)};
    hf_list_init(&part->rebuilding);
    hf_list_init(&part->storing);
    hf_list_append(&store->parts, &part->link);
    hf_map_put(&store->parts_by_key, hash_of(key), part);
    return part;
}

void hf_part_drop(struct hf_job *job, struct hf_part *part)
{
    hf_map_remove(&job->checkpoints->parts_by_key, hash_of(part->key));
    hf_list_remove(&part->link);
    hf_list_remove(&part->rebuilding);
    hf_list_remove(&part->storing);
    hf_image_release(part->image);
    free(part->small);
    free(part->copies);
    free(part->name);
    free(part->problem);
    free(part);
}

void hf_store_forget_failures(struct hf_job *job, struct hf_part_key key)
{
    const struct hf_part *asked = hf_part_find(job, key);
    if (!asked || !asked->problem)
        return;
    for (key.shard = 0; key.shard <= HF_HOLDER_LIMIT; key.shard++) {
        struct hf_part *part = hf_part_find(job, key);
        if (part && part->problem && part->committed && !hf_part_is_here(part))
            hf_part_drop(job, part);
    }
}

struct hf_image *hf_store_begin_image(struct hf_job *job, struct hf_part_key key, const char *name,
                                      struct hf_image_wish wish)
{
    const Hf__Version *newest = hf_version_newest(job->record, name);
    key.id = newest && newest->request->id != key.id ? newest->request->id : 0;
    const struct hf_part *base = key.id ? hf_part_find(job, key) : NULL;
    return hf_image_begin(hf_store_of(job)->pool, base ? base->image : NULL, wish);
}

void hf_part_report(struct hf_job *job, struct hf_part *part, bool is_given_up)
{
    uint64_t holders[HF_HOLDER_LIMIT];
    size_t made = 0, pending = 0;
    for (size_t i = 0; i < part->copy_count; i++) {
        holders[i] = part->copies[i].node;
        made += part->copies[i].made;
        pending += part->copies[i].node && !part->copies[i].made;
    }
    if (!part->copies || (!part->problem && !is_given_up && (pending || hf_disk_is_worth_waiting_for(job, part->name))))
        return;
    char *problem = is_given_up           ? "another rank gave the checkpoint up"
                    : part->problem       ? part->problem
                    : made < part->needed ? "too few nodes are left for its shards"
                                          : NULL;
    const Hf__Version *before = hf_version_newest(job->record, part->name);
    Hf__PartStored *stored =
        HF_MESSAGE(PartStored, part_stored, .id = part->key.id, .problem = problem, .n_holders = part->copy_count,
                   .holders = holders, .needed = part->needed, .is_saving = hf_disk_is_busy(job, part->name),
                   .storage_is_stuck = hf_disk_is_stuck(job), .is_ours = before && before->request->commit->is_ours);
    hf_list_remove(&part->storing);
    hf_job_upcalls.notify(job, part->proc, HF_NOTICE(PART_STORED, .part_stored = stored));
    free(part->copies);
    part->copies = NULL;
    part->copy_count = 0;
}

void hf_store_report(struct hf_job *job)
{
    HF_LIST_EACH (part, &job->checkpoints->storing, struct hf_part, storing)
        hf_part_report(job, part, false);
}

static void serialize_part(struct hf_archive *archive, struct hf_checkpoints *store, struct hf_part *part)
{
    bool is_rebuilding = part->name && !hf_list_empty(&part->rebuilding);
    bool is_storing = part->name && !hf_list_empty(&part->storing);
    HF_ARCHIVE(archive, part->key.id, part->key.rank, part->key.shard, part->name, part->needed, part->restarts,
               part->part_bytes, part->problem, part->committed, part->is_counted_on, part->is_temporary);
    HF_ARCHIVE(archive, part->origin, part->source, part->retry_at_ms, part->attempts, part->proc, is_rebuilding,
               is_storing);
    hf_archive_values(archive, "small", &part->small,
                      part->small ? hf_shard_bytes(part->part_bytes, part->key.shard, part->needed) : 0, 1);
    hf_image_serialize(archive, store->pool, &part->image);
    HF_ARCHIVE_ARRAY (archive, copy, part->copies, part->copy_count)
        HF_ARCHIVE(archive, copy->node, copy->made);
    if (!hf_archive_loads(archive))
        return;
    hf_map_put(&store->parts_by_key, hash_of(part->key), part);
    hf_list_init(&part->rebuilding);
    hf_list_init(&part->storing);
    if (is_rebuilding)
        hf_list_append(&store->rebuilding, &part->rebuilding);
    if (is_storing)
        hf_list_append(&store->storing, &part->storing);
}

void hf_store_serialize(struct hf_archive *archive, struct hf_checkpoints *store)
{
    hf_pool_serialize(archive, store->pool);
    HF_ARCHIVE(archive, store->decisions_followed, store->recovering_since_ms, store->waiting);
    HF_ARCHIVE_RAW(archive, store->announced);
    HF_ARCHIVE_LIST (archive, part, store->parts, struct hf_part, link)
        serialize_part(archive, store, part);
}
