#include "daemon/checkpoint/ring.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/record/versions.h"

enum { DEFAULT_COPIES = 2 };

size_t hf_ring_holders_wanted(const struct hf_job *job, uint32_t needed)
{
    const Hf__JobSpec *spec = job->spec;
    if (spec->checkpoint_data_shards)
        return HF_MIN((uint64_t)needed + spec->checkpoint_parity_shards, HF_HOLDER_LIMIT);
    return spec->checkpoint_copies ? HF_MIN(spec->checkpoint_copies, HF_COPY_LIMIT) : DEFAULT_COPIES;
}

void hf_ring_clear(struct hf_ring *ring)
{
    free(ring->nodes);
    hf_map_clear(&ring->slots_by_id);
    *ring = (struct hf_ring){0};
}

static bool spans_racks(const Hf__Member *const *nodes, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (strcmp(nodes[i]->rack, nodes[0]->rack) != 0)
            return true;
    return false;
}

/* Limits the nodes that take a job's copies to those that run its processes, to spare other nodes' memory. This is for
 * a job that named no hosts. Does nothing if the job's nodes are too few for the copies, or are all in one rack while
 * the cluster offers other racks. */
static void prefer_own_nodes(struct hf_ring *ring, const struct hf_job *job)
{
    struct hf_map has_procs = {0};
    const Hf__Member **own = hf_reallocate(NULL, ring->count, sizeof *own);
    size_t count = 0;
    HF_EACH_PLACEMENT (placement, job->record, job->record->world_first)
        hf_map_put(&has_procs, placement.node, own);
    for (size_t i = 0; i < ring->count; i++)
        if (hf_map_get(&has_procs, ring->nodes[i]->id))
            own[count++] = ring->nodes[i];
    if (count >= hf_ring_holders_wanted(job, job->spec->checkpoint_data_shards) &&
        spans_racks(own, count) == spans_racks(ring->nodes, ring->count))
        memcpy(ring->nodes, own, (ring->count = count) * sizeof *own);
    hf_map_clear(&has_procs);
    free(own);
}

static int by_rack(const void *one, const void *other, void *positions)
{
    const Hf__Member *a = *(const Hf__Member *const *)one, *b = *(const Hf__Member *const *)other;
    const uint64_t *first = hf_map_get(positions, a->id), *second = hf_map_get(positions, b->id);
    int order = strcmp(a->rack, b->rack);
    return order ? order : (first > second) - (first < second);
}

static void list_nodes(struct hf_ring *ring, const struct hf_job *job)
{
    const struct hf_view *view = hf_daemon.cluster->view;
    struct hf_map positions = {0};
    size_t count;
    uint64_t *hosts = hf_place_live_hosts(job->record, view, &count);
    ring->nodes = hf_reallocate(NULL, count, sizeof *ring->nodes);
    for (size_t i = 0; i < count; i++) {
        /* A node can take copies only if it has the job's record. */
        if (hf_scope_place(job->replica->scope, hosts[i]) != HF_NOT_A_MEMBER &&
            !hf_node_is_leaving(job->record, hosts[i]))
            ring->nodes[ring->count++] = hf_view_member(view, hosts[i]);
        hf_map_put(&positions, hosts[i], &hosts[i]);
    }
    if (job->spec->any_host)
        prefer_own_nodes(ring, job);
    if ((ring->has_racks = spans_racks(ring->nodes, ring->count)))
        qsort_r(ring->nodes, ring->count, sizeof *ring->nodes, by_rack, &positions);
    for (size_t i = 0; i < ring->count; i++)
        hf_map_put(&ring->slots_by_id, ring->nodes[i]->id, &ring->nodes[i]);
    hf_map_clear(&positions);
    free(hosts);
}

/* Chooses the nodes that are to hold the parts stored on this node. If nodes are few, a part is cut into fewer data
 * shards, so that it still survives as many node losses as the user asked for. */
static void choose_holders(struct hf_ring *ring, const struct hf_job *job)
{
    size_t spare = ring->count - HF_MIN(ring->count, job->spec->checkpoint_parity_shards);
    ring->needed = (uint32_t)HF_MAX(HF_MIN(HF_MIN(job->spec->checkpoint_data_shards, HF_HOLDER_LIMIT), spare), 1);
    size_t total = HF_MIN(hf_ring_holders_wanted(job, ring->needed), ring->count);
    for (; ring->holder_count < total; ring->holder_count++)
        ring->holders[ring->holder_count] =
            hf_ring_pick(ring, hf_daemon.self->id, ring->holder_count, total, ring->holders, ring->holder_count);
    if (!total)
        ring->holders[ring->holder_count++] = hf_daemon.self->id;
}

void hf_ring_update(struct hf_ring *ring, const struct hf_job *job)
{
    const Hf__Record *record = job->record;
    uint32_t proc_count = job->spec->any_host ? record->proc_count : 0;
    uint64_t leaving_sum = 0;
    for (size_t i = 0; i < record->n_leaving_nodes; i++)
        leaving_sum += record->leaving_nodes[i];
    if (ring->tree == job->replica->scope->tree && ring->leaving_sum == leaving_sum && ring->proc_count == proc_count)
        return;
    hf_ring_clear(ring);
    ring->tree = job->replica->scope->tree;
    ring->leaving_sum = leaving_sum;
    ring->proc_count = proc_count;
    list_nodes(ring, job);
    choose_holders(ring, job);
}

/* How many of the `taken` nodes share a rack with the node at `index`, or SIZE_MAX if that node is itself taken. */
static size_t crowding(const struct hf_ring *ring, size_t index, const uint64_t *taken, size_t taken_count)
{
    const Hf__Member *node = ring->nodes[index % ring->count];
    size_t count = 0;
    for (size_t i = 0; i < taken_count; i++) {
        if (taken[i] == node->id)
            return SIZE_MAX;
        const Hf__Member **other = ring->has_racks ? hf_map_get(&ring->slots_by_id, taken[i]) : NULL;
        count += other && !strcmp((*other)->rack, node->rack);
    }
    return count;
}

uint64_t hf_ring_pick(const struct hf_ring *ring, uint64_t anchor, size_t position, size_t total, const uint64_t *taken,
                      size_t taken_count)
{
    if (!ring->count)
        return 0;
    const Hf__Member **slot = hf_map_get(&ring->slots_by_id, anchor);
    size_t start = slot ? (size_t)(slot - ring->nodes) : anchor % ring->count;
    size_t ideal = start + position * ring->count / total, least = SIZE_MAX, equals = 0;
    for (size_t index = ideal; index < ideal + ring->count; index++) {
        size_t own = crowding(ring, index, taken, taken_count);
        if (!own && (index == ideal || !ring->has_racks))
            return ring->nodes[index % ring->count]->id;
        equals = own < least ? 1 : equals + (own == least);
        least = HF_MIN(least, own);
    }
    /* Break ties by the position of `anchor` in the ring, so that different nodes choose differently. Always taking the
     * first candidate would put all of a small rack's copies on one node. */
    size_t skipped = crowding(ring, ideal, taken, taken_count) == least ? 0 : start % equals;
    for (size_t index = ideal; least != SIZE_MAX; index++)
        if (crowding(ring, index, taken, taken_count) == least && !skipped--)
            return ring->nodes[index % ring->count]->id;
    return 0;
}
