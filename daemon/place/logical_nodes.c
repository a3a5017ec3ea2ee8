#include "daemon/place/logical_nodes.h"

#include <stdlib.h>

#include "daemon/record/snapshots.h"
#include "daemon/record/vetting.h"
#include "proto/layout/control_block.h"

struct logical_node {
    uint32_t first_rank, ranks;
    struct hf_host *host;
};

static bool may_take(const struct hf_host *host, uint32_t ranks)
{
    return host->mailboxes + ranks <= HF_MAILBOX_LIMIT && (!host->max_slots || host->used + ranks <= host->max_slots);
}

static bool is_better(const struct hf_host *host, const struct hf_host *other, uint32_t ranks)
{
    bool fits = host->used + ranks <= host->slots, other_fits = other->used + ranks <= other->slots;
    if (host->drained != other->drained || fits || other_fits)
        return host->drained != other->drained ? other->drained : !other_fits;
    return (host->used + ranks) * HF_MAX(other->slots, 1) < (other->used + ranks) * HF_MAX(host->slots, 1);
}

static struct hf_host *choose(const struct hf_hosts *hosts, uint32_t ranks)
{
    struct hf_host *best = NULL;
    for (struct hf_host *host = hosts->all; host < hosts->all + hosts->count; host++)
        if (may_take(host, ranks) && (!best || is_better(host, best, ranks)))
            best = host;
    return best;
}

/* A logical node stays where it is, unless its host is lost or drained, or is shared and has too few slots. */
static void keep_in_place(const Hf__Record *record, const struct hf_hosts *hosts, struct logical_node *node)
{
    struct hf_host *own =
        hf_map_get(&hosts->by_node, hf_proc_node(hf_record_proc(record, record->world_first + node->first_rank)));
    if (own && !own->drained && (!own->used || own->used + node->ranks <= own->slots))
        hf_host_occupy(node->host = own, node->ranks);
}

static char *place(const struct hf_placing *placing, const Hf__Launch *layout, struct hf_hosts *hosts,
                   Hf__Launch *launch)
{
    struct logical_node *nodes = hf_allocate(layout->n_ends * sizeof *nodes), *end = nodes;
    struct hf_map by_id = {0};
    for (uint32_t i = 0, first = 0; i < layout->n_ends; first = layout->ends[i++]) {
        struct logical_node *node = hf_map_get(&by_id, layout->nodes[i]);
        if (!node) {
            hf_map_put(&by_id, layout->nodes[i], node = end++);
            node->first_rank = first;
        }
        node->ranks += layout->ends[i] - first;
    }
    for (struct logical_node *node = nodes; placing->record && node < end; node++)
        keep_in_place(placing->record, hosts, node);
    char *problem = NULL;
    for (struct logical_node *node = nodes; node < end && !problem; node++) {
        if (!node->host && (node->host = choose(hosts, node->ranks)))
            hf_host_occupy(node->host, node->ranks);
        if (!node->host)
            problem = hf_format("no host can take the %u ranks that shared a node with rank %u", node->ranks,
                                node->first_rank);
    }
    for (uint32_t i = 0, first = 0; i < layout->n_ends && !problem; first = layout->ends[i++])
        hf_launch_add(launch, ((struct logical_node *)hf_map_get(&by_id, layout->nodes[i]))->host->node,
                      layout->apps[i], layout->ends[i] - first);
    hf_map_clear(&by_id);
    free(nodes);
    return problem;
}

char *hf_place_logical_nodes(const struct hf_placing *placing, struct hf_hosts *hosts, Hf__Launch *launch)
{
    if (placing->record)
        return place(placing, hf_record_layout(placing->record), hosts, launch);
    Hf__Launch *layout = hf_message_decode(&hf__launch__descriptor, placing->spec->layout);
    uint64_t ranks = 0;
    for (size_t i = 0; i < placing->spec->n_apps; i++)
        ranks += placing->spec->apps[i]->ranks;
    char *problem = layout && hf_launch_is_whole(layout, placing->spec->n_apps) && hf_launch_size(layout) == ranks
                        ? place(placing, layout, hosts, launch)
                        : hf_format("the snapshot's list of nodes does not fit its programs");
    hf_message_free(layout);
    return problem;
}
