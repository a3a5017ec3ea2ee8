/* Which nodes hold a part's copies or shards. The nodes that can take them form a ring, sorted by rack. A part's
 * holders are spread over as many racks as possible. They are also spaced evenly around the ring, since neighbours in a
 * list of hosts often share a chassis and may fail together. */
#pragma once

#include "daemon/job/job.h"
#include "proto/layout/checkpoint_format.h"

struct hf_ring {
    const Hf__Member **nodes;
    size_t count;
    bool has_racks;
    struct hf_map slots_by_id;
    /* The ring is rebuilt when any of these changes. `tree` changes with each view and each daemon added to the job,
     * and `leaving_sum` is the sum of the leaving nodes' ids. `proc_count` is 0 unless the job may run on any host. */
    uint64_t tree, leaving_sum;
    uint32_t proc_count;

    /* The nodes that are to hold a part stored on this node, and how many of them are needed to rebuild it. */
    uint64_t holders[HF_HOLDER_LIMIT];
    uint32_t holder_count, needed;
};

/* Makes the ring anew if the job's nodes have changed. */
void hf_ring_update(struct hf_ring *ring, const struct hf_job *job);
void hf_ring_clear(struct hf_ring *ring);

static inline bool hf_ring_has(const struct hf_ring *ring, uint64_t node)
{
    return hf_map_get(&ring->slots_by_id, node);
}

/* How many holders a part should have, if it takes `needed` of them to rebuild it. */
size_t hf_ring_holders_wanted(const struct hf_job *job, uint32_t needed);

/* Chooses the node for copy or shard number `position` of `total`. The copies are spaced evenly around the ring of
 * nodes, starting at the node `anchor`. Nodes in `taken` are skipped; returns 0 if no other is left. */
uint64_t hf_ring_pick(const struct hf_ring *ring, uint64_t anchor, size_t position, size_t total, const uint64_t *taken,
                      size_t taken_count);
