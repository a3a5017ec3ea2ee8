#include "daemon/checkpoint/store.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DEFAULT_COPIES = 2 };

/* A node can take copies only if it has the job's record. */
static void list_hosts(const struct hf_job *job)
{
    struct hf_checkpoints *store = job->checkpoints;
    size_t count;
    free(store->hosts);
    store->hosts = hf_place_live_hosts(job->record, hf_daemon.cluster->view, &count);
    store->hosts_tree = job->replica->scope->tree;
    store->host_count = 0;
    for (size_t i = 0; i < count; i++)
        if (hf_scope_place(job->replica->scope, store->hosts[i]) != HF_NOT_A_MEMBER)
            store->hosts[store->host_count++] = store->hosts[i];
}

struct hf_checkpoints *hf_store_of(struct hf_job *job)
{
    if (!job->checkpoints) {
        job->checkpoints = hf_allocate(sizeof *job->checkpoints);
        hf_list_init(&job->checkpoints->parts);
    }
    struct hf_checkpoints *store = job->checkpoints;
    if (store->hosts_tree != job->replica->scope->tree)
        list_hosts(job);
    return store;
}

size_t hf_store_copies_wanted(struct hf_job *job)
{
    size_t asked = job->spec->checkpoint_copies ? HF_MIN(job->spec->checkpoint_copies, HF_COPY_LIMIT) : DEFAULT_COPIES;
    return HF_MIN(asked, hf_store_of(job)->host_count);
}

uint64_t hf_store_host_after(struct hf_job *job, uint64_t node, size_t steps)
{
    const struct hf_checkpoints *store = hf_store_of(job);
    size_t at = 0;
    while (at < store->host_count && store->hosts[at] != node)
        at++;
    return store->host_count ? store->hosts[(at + steps) % store->host_count] : 0;
}

void hf_store_wake(struct hf_job *job)
{
    struct hf_procs *waiting = &job->checkpoints->waiting;
    for (size_t i = 0; i < waiting->count; i++)
        hf_job_upcalls.notify(job, waiting->ids[i], HF_NOTICE(CHECKPOINT_NEWS, .checkpoint_news = HF_EMPTY));
    hf_procs_clear(waiting);
}

uint64_t hf_holders_live(const struct hf_holders *holders, size_t skipped)
{
    for (size_t i = 0; i < holders->count; i++)
        if (hf_view_is_present(hf_daemon.cluster->view, holders->nodes[i]) && !skipped--)
            return holders->nodes[i];
    for (size_t i = 0; i < holders->count; i++)
        if (hf_view_is_absent(hf_daemon.cluster->view, holders->nodes[i]) && !skipped--)
            return holders->nodes[i];
    return 0;
}

uint64_t hf_version_holder(const Hf__Version *version, uint32_t rank, size_t skipped)
{
    struct hf_holders holders = {0};
    uint64_t node = hf_version_holders(version, rank, &holders) ? hf_holders_live(&holders, skipped) : 0;
    free(holders.nodes);
    return node;
}

/* Checkpoint ids are odd and spread over all 64 bits, so these keys are never 0, and unlikely to collide. */
static uint64_t key_of(uint64_t id, uint32_t rank)
{
    return id + (uint64_t)rank * 2;
}

struct hf_part *hf_part_find(const struct hf_job *job, uint64_t id, uint32_t rank)
{
    struct hf_part *part = job->checkpoints ? hf_map_get(&job->checkpoints->parts_by_key, key_of(id, rank)) : NULL;
    return part && part->id == id ? part : NULL;
}

struct hf_part *hf_part_add(struct hf_job *job, uint64_t id, uint32_t rank)
{
    struct hf_checkpoints *store = hf_store_of(job);
    struct hf_part *part = hf_allocate(sizeof *part);
    *part = (struct hf_part){.id = id,
                             .rank = rank,
                             .restarts = job->record->restarts,
                             .fd = -1,
                             .committed = hf_version_by_id(job->record, id)};
    hf_list_append(&store->parts, &part->link);
    hf_map_put(&store->parts_by_key, key_of(id, rank), part);
    return part;
}

void hf_part_drop(struct hf_job *job, struct hf_part *part)
{
    hf_map_remove(&job->checkpoints->parts_by_key, key_of(part->id, part->rank));
    hf_list_remove(&part->link);
    hf_close_later(part->fd);
    free(part->problem);
    free(part);
}
