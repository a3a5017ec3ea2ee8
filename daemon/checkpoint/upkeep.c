/* Upkeep of committed checkpoints: dropping old parts, replacing lost copies, and saving to disk. */
#include <stdlib.h>

#include "daemon/checkpoint/copies.h"
#include "daemon/checkpoint/disk.h"
#include "daemon/record/requests.h"
#include "proto/base/crash_point.h"

static bool holds(const struct hf_holders *holders, uint64_t node)
{
    for (size_t i = 0; i < holders->count; i++)
        if (holders->nodes[i] == node)
            return true;
    return false;
}

static size_t count_copies(const struct hf_holders *holders)
{
    size_t copies = 0;
    for (size_t i = 0; i < holders->count; i++)
        copies += hf_view_has(hf_daemon.cluster->view, holders->nodes[i]);
    return copies;
}

size_t hf_version_fewest_copies(const Hf__Version *version)
{
    size_t fewest = SIZE_MAX;
    struct hf_holders holders = {0};
    while (hf_version_holders(version, holders.end, &holders))
        fewest = HF_MIN(fewest, count_copies(&holders));
    free(holders.nodes);
    return fewest;
}

int hf_checkpoints_fewest_copies(const struct hf_job *job)
{
    size_t fewest = SIZE_MAX;
    for (size_t i = 0; i < job->record->n_versions; i++) {
        size_t copies =
            job->record->versions[i]->superseded ? fewest : hf_version_fewest_copies(job->record->versions[i]);
        fewest = HF_MIN(fewest, copies);
    }
    return fewest == SIZE_MAX ? -1 : (int)fewest;
}

/* Whether this node should fetch a copy. A part's missing copies go to the nodes that follow its first live holder. */
static bool is_wanted_here(struct hf_job *job, const struct hf_holders *holders)
{
    size_t wanted = hf_store_copies_wanted(job), copies = count_copies(holders);
    for (size_t steps = 1; copies && copies < wanted && steps < job->checkpoints->host_count; steps++) {
        uint64_t node = hf_store_host_after(job, hf_holders_live(holders, 0), steps);
        if (holds(holders, node))
            continue;
        if (node == hf_daemon.self->id)
            return true;
        copies++;
    }
    return false;
}

static void replenish(struct hf_job *job, const Hf__Version *version, uint32_t first, uint32_t end)
{
    struct hf_holders holders = {.end = first};
    while (!job->replica->catching_up && holders.end < end && hf_version_holders(version, holders.end, &holders))
        if (is_wanted_here(job, &holders))
            for (uint32_t rank = holders.first; rank < HF_MIN(holders.end, end); rank++)
                hf_copies_fetch(job, version->request->id, rank, 0);
    free(holders.nodes);
}

static void look_after(struct hf_job *job, const Hf__Version *version)
{
    replenish(job, version, 0, UINT32_MAX);
    if (*job->spec->checkpoint_directory)
        hf_disk_save(job, version);
}

static void drop_unused_parts(struct hf_job *job)
{
    HF_LIST_EACH (part, &job->checkpoints->parts, struct hf_part, link) {
        if (hf_version_by_id(job->record, part->id)) {
            part->committed = true;
        } else if (part->committed || part->restarts != job->record->restarts ||
                   hf_request_was_decided(job->record, part->id)) {
            hf_part_drop(job, part);
            HF_CRASH_POINT("version.older_dropped");
        }
    }
}

void hf_checkpoints_confirmed(struct hf_job *job)
{
    const Hf__Record *record = job->record;
    if (record->finished || (!job->checkpoints && !record->n_versions))
        return;
    hf_store_of(job);
    drop_unused_parts(job);
    for (size_t i = 0; i < record->n_versions; i++)
        if (record->versions[i]->decision > job->checkpoints->decisions_followed)
            look_after(job, record->versions[i]);
    job->checkpoints->decisions_followed = record->decisions;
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
    hf_store_of(job);
    hf_copies_view_changed(job);
    for (size_t i = 0; i < record->n_versions; i++)
        if (!record->unconfirmed || record->versions[i]->decision < record->decisions)
            look_after(job, record->versions[i]);
    hf_store_wake(job);
}

bool hf_checkpoints_are_saving(const struct hf_job *job)
{
    return job->checkpoints && job->checkpoints->saves_running;
}

void hf_checkpoints_release(struct hf_job *job)
{
    struct hf_checkpoints *store = job->checkpoints;
    if (!store)
        return;
    HF_LIST_EACH (part, &store->parts, struct hf_part, link)
        hf_part_drop(job, part);
    hf_map_clear(&store->parts_by_key);
    hf_procs_clear(&store->waiting);
    free(store->hosts);
    free(store);
    job->checkpoints = NULL;
}
