#include "daemon/place/logical_nodes.h"

#include <stdlib.h>

#include "daemon/record/roster.h"
#include "daemon/record/snapshots.h"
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

/* A logical node stays where it is, unless its host is lost or drained, or has too few slots and is shared:
 * with another logical node, or with a job that has preempted this one. */
static void keep_in_place(const Hf__Record *record, const struct hf_hosts *hosts, struct logical_node *node)
{
    struct hf_proc first = hf_record_proc(record, record->world_first + node->first_rank);
    struct hf_host *own = first.count ? hf_map_get(&hosts->by_node, hf_proc_node(first)) : NULL;
    if (own && !own->drained && ((!own->used && !record->snapshots->parks) || own->used + node->ranks <= own->slots))
        hf_host_occupy(node->host = own, node->ranks);
}

/* World 0 is the job's own. */
static const Hf__Launch *layout_at(const Hf__Roster *roster, size_t world)
{
    return world ? roster->spawns[world - 1]->layout : roster->layout;
}

static char *place(const struct hf_placing *placing, const Hf__Roster *roster, struct hf_hosts *hosts,
                   Hf__Launch *launch)
{
    struct logical_node **nodes = NULL;
    struct hf_map by_id = {0};
    size_t count = 0;
    for (size_t world = 0; world <= roster->n_spawns; world++) {
        const Hf__Launch *layout = layout_at(roster, world);
        for (uint32_t i = 0, first = 0; i < layout->n_ends; first = layout->ends[i++]) {
            struct logical_node *node = hf_map_get(&by_id, layout->nodes[i]);
            if (!node) {
                hf_map_put(&by_id, layout->nodes[i], node = *HF_APPEND(nodes, count) = hf_allocate(sizeof *node));
                node->first_rank = first + (world ? roster->spawns[world - 1]->first : 0);
            }
            node->ranks += layout->ends[i] - first;
        }
    }
    for (size_t i = 0; placing->record && i < count; i++)
        keep_in_place(placing->record, hosts, nodes[i]);
    char *problem = NULL;
    for (size_t i = 0; i < count && !problem; i++) {
        struct logical_node *node = nodes[i];
        if (!node->host && (node->host = choose(hosts, node->ranks)))
            hf_host_occupy(node->host, node->ranks);
        if (!node->host)
            problem = hf_format("no host can take the %u ranks that shared a node with rank %u", node->ranks,
                                node->first_rank);
    }
    for (size_t world = 0; world <= roster->n_spawns && !problem; world++) {
        const Hf__Launch *layout = layout_at(roster, world);
        /* The record takes each process's program from the roster. */
        for (uint32_t i = 0, first = 0; i < layout->n_ends; first = layout->ends[i++])
            hf_launch_add(launch, ((struct logical_node *)hf_map_get(&by_id, layout->nodes[i]))->host->node, 0,
                          layout->ends[i] - first);
    }
    hf_map_clear(&by_id);
    while (count)
        free(nodes[--count]);
    free(nodes);
    return problem;
}

char *hf_place_logical_nodes(const struct hf_placing *placing, struct hf_hosts *hosts, Hf__Launch *launch)
{
    const Hf__Record *record = placing->record;
    Hf__Roster *roster = record ? hf_snapshots_next_roster(record) : hf_roster_decode(placing->spec);
    char *problem = !roster ? hf_format("the snapshot's list of processes does not fit its programs")
                    : record && record->proc_count + roster->id_count > HF_PROC_LIMIT
                        ? hf_format("a job can start at most %d processes in its life", HF_PROC_LIMIT)
                        : place(placing, roster, hosts, launch);
    hf_message_free(roster);
    return problem;
}
