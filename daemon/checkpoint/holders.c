#include "daemon/checkpoint/holders.h"

#include <stdlib.h>

uint64_t hf_holders_source(const struct hf_holders *holders, uint32_t shard, size_t skipped)
{
    for (int absent = 0; absent < 2; absent++)
        for (const struct hf_holder *each = holders->all; each < holders->all + holders->count; each++)
            if (each->shard == shard && each->node != hf_daemon.self->id &&
                (absent ? hf_view_is_absent : hf_view_is_present)(hf_daemon.cluster->view, each->node) && !skipped--)
                return each->node;
    return 0;
}

uint64_t hf_holders_first_live(const struct hf_holders *holders)
{
    for (int absent = 0; absent < 2; absent++)
        for (const struct hf_holder *each = holders->all; each < holders->all + holders->count; each++)
            if ((absent ? hf_view_is_absent : hf_view_is_present)(hf_daemon.cluster->view, each->node))
                return each->node;
    return 0;
}

/* A mask of the shards that `node` holds, or 0 if the node has been lost. */
static uint32_t shards_on(const struct hf_holders *holders, uint64_t node)
{
    uint32_t shards = 0;
    for (size_t i = 0; i < holders->count; i++)
        shards |= (uint32_t)(holders->all[i].node == node) << holders->all[i].shard;
    return hf_view_has(hf_daemon.cluster->view, node) ? shards : 0;
}

/* Returns the fewest node losses that could destroy the part. A node that took over from a leaving one may hold several
 * shards, so the worst case is to lose the nodes with the most shards first. */
static size_t count_copies(const struct hf_holders *holders)
{
    size_t nodes_with[HF_HOLDER_LIMIT + 2] = {0}, losses = 0;
    uint32_t shards = 0;
    for (size_t i = 0; i < holders->count; i++) {
        size_t first = 0;
        while (holders->all[first].node != holders->all[i].node)
            first++;
        uint32_t own = first == i ? shards_on(holders, holders->all[i].node) : 0;
        nodes_with[__builtin_popcount(own)]++;
        shards |= own;
    }
    if (holders->needed == 1)
        return nodes_with[1];
    int left = __builtin_popcount(shards);
    for (int held = HF_HOLDER_LIMIT; held; held--)
        for (; nodes_with[held] && left >= (int)holders->needed; nodes_with[held]--, losses++)
            left -= held;
    return losses;
}

size_t hf_version_fewest_copies(const Hf__Version *version)
{
    size_t fewest = SIZE_MAX;
    struct hf_holders holders = {0};
    while (hf_version_holders(version, holders.end, &holders))
        fewest = HF_MIN(fewest, count_copies(&holders));
    free(holders.all);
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

size_t hf_holders_vacancies(struct hf_job *job, const struct hf_holders *holders,
                            struct hf_vacancy vacancies[HF_HOLDER_LIMIT])
{
    const struct hf_ring *ring = &hf_store_of(job)->ring;
    uint64_t taken[2 * HF_HOLDER_LIMIT];
    size_t taken_count = 0, count = 0, wanted = hf_ring_holders_wanted(job, holders->needed);
    uint32_t staying = 0, leaving = 0; /* bit masks of the shards on nodes that stay, and on nodes that are leaving */
    for (const struct hf_holder *each = holders->all; each < holders->all + holders->count; each++) {
        if (!hf_view_has(hf_daemon.cluster->view, each->node))
            continue;
        bool leaves = hf_node_is_leaving(job->record, each->node);
        *(leaves ? &leaving : &staying) |= 1u << each->shard;
        if (!leaves && taken_count < HF_HOLDER_LIMIT)
            taken[taken_count++] = each->node;
    }
    uint64_t anchor = taken_count ? taken[0] : holders->first;
    for (size_t position = holders->needed > 1 ? 0 : taken_count; position < wanted; position++) {
        uint32_t shard = holders->needed > 1 ? (uint32_t)position + 1 : 0;
        if ((shard && staying >> shard & 1) || !count_copies(holders))
            continue;
        uint64_t node = hf_ring_pick(ring, anchor, position, wanted, taken, taken_count);
        /* If this shard's holder is leaving and every other node has a shard, put this shard on one of those nodes too,
         * rather than lose it. */
        if (!node && shard && leaving >> shard & 1)
            node = hf_ring_pick(ring, anchor, position, wanted, NULL, 0);
        if (node)
            vacancies[count++] = (struct hf_vacancy){taken[taken_count++] = node, shard};
    }
    return count;
}
