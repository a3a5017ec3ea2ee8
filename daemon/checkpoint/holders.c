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

static size_t count_copies(const struct hf_holders *holders)
{
    uint32_t shards = 0;
    size_t nodes = 0;
    for (size_t i = 0; i < holders->count; i++) {
        if (!hf_view_has(hf_daemon.cluster->view, holders->all[i].node))
            continue;
        size_t first = 0;
        while (holders->all[first].node != holders->all[i].node)
            first++;
        nodes += first == i;
        shards |= 1u << holders->all[i].shard;
    }
    size_t distinct = (size_t)__builtin_popcount(shards);
    if (holders->needed == 1)
        return nodes;
    return distinct < holders->needed ? 0 : HF_MIN(distinct - holders->needed + 1, nodes);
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
    uint32_t staying = 0, leaving = 0; /* masks of shards */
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
        /* Rather than lose a shard that is still there, give some node a second one. */
        if (!node && shard && leaving >> shard & 1)
            node = hf_ring_pick(ring, anchor, position, wanted, NULL, 0);
        if (node)
            vacancies[count++] = (struct hf_vacancy){taken[taken_count++] = node, shard};
    }
    return count;
}
