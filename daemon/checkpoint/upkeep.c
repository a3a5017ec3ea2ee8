/* Upkeep of committed checkpoints: dropping old parts, replacing lost copies, and saving to disk. */
#include <stdlib.h>

#include "daemon/checkpoint/bulk_receive.h"
#include "daemon/checkpoint/copies.h"
#include "daemon/checkpoint/disk.h"
#include "daemon/checkpoint/holders.h"
#include "daemon/checkpoint/loans.h"
#include "daemon/checkpoint/rebuild.h"
#include "daemon/checkpoint/room.h"
#include "daemon/record/requests.h"
#include "proto/base/crash_point.h"

static void on_pool_news(uint64_t id)
{
    struct hf_job *job = hf_job_find(id);
    hf_bulk_retry();
    if (job && job->checkpoints) {
        hf_rebuild_soon(job);
        hf_store_wake(job);
    }
}

void hf_checkpoints_start(void)
{
    hf_store_listen(on_pool_news);
}

static void fill_vacancy(struct hf_job *job, const Hf__Version *version, uint32_t rank, uint32_t shard)
{
    hf_store_forget_failures(job, (struct hf_part_key){version->request->id, rank, shard});
    hf_copies_fetch(job, version, rank, shard, false);
}

static void replenish(struct hf_job *job, const Hf__Version *version, uint32_t first, uint32_t end)
{
    struct hf_holders holders = {.end = first};
    struct hf_vacancy vacancies[HF_HOLDER_LIMIT];
    while (!job->replica->catching_up && holders.end < end && hf_version_holders(version, holders.end, &holders))
        for (size_t i = hf_holders_vacancies(job, &holders, vacancies); i--;)
            if (vacancies[i].node == hf_daemon.self->id)
                for (uint32_t rank = holders.first; rank < HF_MIN(holders.end, end); rank++)
                    fill_vacancy(job, version, rank, vacancies[i].shard);
    free(holders.all);
}

static void drop_unused_parts(struct hf_job *job)
{
    const Hf__Record *record = job->record;
    struct hf_map versions = {0};
    for (size_t i = 0; i < record->n_versions; i++)
        hf_map_put(&versions, record->versions[i]->request->id, record->versions[i]);
    HF_LIST_EACH (part, &job->checkpoints->parts, struct hf_part, link) {
        if (hf_map_get(&versions, part->key.id)) {
            part->committed = true;
        } else if (part->committed || part->restarts != record->restarts ||
                   hf_request_was_decided(record, part->key.id)) {
            hf_part_report(job, part, true);
            hf_part_drop(job, part);
            HF_CRASH_POINT("version.older_dropped");
        }
    }
    hf_map_clear(&versions);
}

void hf_checkpoints_decided(struct hf_job *job)
{
    if (job->checkpoints)
        hf_disk_follow_deletions(job);
}

void hf_checkpoints_confirmed(struct hf_job *job)
{
    const Hf__Record *record = job->record;
    if (record->finished || (!job->checkpoints && !record->n_versions))
        return;
    struct hf_checkpoints *store = hf_store_of(job);
    drop_unused_parts(job);
    for (size_t i = 0; i < record->n_versions; i++) {
        if (record->versions[i]->decision > store->decisions_followed) {
            store->recovering_since_ms = 0;
            replenish(job, record->versions[i], 0, UINT32_MAX);
            hf_disk_follow(job, record->versions[i]);
        }
    }
    store->decisions_followed = record->decisions;
    hf_rebuild_soon(job);
    hf_store_wake(job);
}

void hf_checkpoints_held(struct hf_job *job, const Hf__PartNote *note)
{
    const Hf__Version *version = hf_version_by_id(job->record, note->id);
    if (version)
        replenish(job, version, note->rank, note->rank + 1);
}

void hf_checkpoints_view_changed(struct hf_job *job)
{
    const Hf__Record *record = job->record;
    if (!job->checkpoints && !record->n_versions)
        return;
    hf_store_of(job)->recovering_since_ms = hf_now_ms();
    hf_copies_view_changed(job);
    for (size_t i = 0; i < record->n_versions; i++) {
        if (!record->unconfirmed || record->versions[i]->decision < record->decisions) {
            replenish(job, record->versions[i], 0, UINT32_MAX);
            hf_disk_follow(job, record->versions[i]);
        }
    }
    hf_rebuild_soon(job);
    hf_store_wake(job);
}

void hf_checkpoints_tick(struct hf_job *job)
{
    if (!job->checkpoints)
        return;
    hf_copies_tick(job);
    hf_disk_advance(job);
}

void hf_checkpoints_release(struct hf_job *job)
{
    struct hf_checkpoints *store = job->checkpoints;
    if (!store)
        return;
    hf_disk_release(job);
    hf_loans_end_all(job);
    HF_LIST_EACH (part, &store->parts, struct hf_part, link)
        hf_part_drop(job, part);
    hf_timer_stop(&store->rebuild_timer);
    hf_map_clear(&store->parts_by_key);
    hf_procs_clear(&store->waiting);
    hf_ring_clear(&store->ring);
    hf_pool_release(store->pool);
    free(store);
    job->checkpoints = NULL;
}

void hf_checkpoints_serialize(struct hf_archive *archive)
{
    hf_room_serialize(archive);
    hf_copies_serialize(archive);
}

void hf_checkpoints_serialize_job(struct hf_archive *archive, struct hf_job *job)
{
    HF_ARCHIVE_IF (archive, "checkpoints", job->checkpoints) {
        struct hf_checkpoints *store = job->checkpoints ? job->checkpoints : hf_store_of(job);
        hf_store_serialize(archive, store);
        hf_loans_serialize(archive, store);
        hf_disk_serialize(archive, job);
        if (hf_archive_resumes(archive)) {
            hf_copies_ask_again(job);
            hf_rebuild_soon(job);
        }
    }
}
