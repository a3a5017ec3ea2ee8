#include "libmpi/coll/layout.h"

#include <stdlib.h>

#include "libmpi/client/proc_map.h"
#include "libmpi/coll/steps.h"

struct layout {
    struct hf_comm_part part;
    int node_count; /* nodes are numbered in the order of their lowest ranks */
    bool oversubscribed, consecutive;
    struct hf_group *node; /* the ranks on this node; NULL if every rank has a node to itself */
    /* The fields below are set only if there are several nodes, and some node has several ranks. */
    struct hf_group *leaders, *column;
    int *node_of_rank, *first_ranks;
};

static void release(struct hf_comm_part *part)
{
    struct layout *layout = (struct layout *)part;
    hf_release(layout->node);
    hf_release(layout->leaders);
    hf_release(layout->column);
    free(layout->node_of_rank);
    free(layout->first_ranks);
    free(layout);
}

static void number_nodes(struct layout *layout, const struct hf_group *group)
{
    struct hf_map first_on_node = {0};
    int *nodes = layout->node_of_rank = hf_reallocate(NULL, (size_t)group->size, sizeof *nodes);
    size_t listed = 0;
    layout->consecutive = true;
    for (int rank = 0; rank < group->size; rank++) {
        uint64_t node = hf_node_of(hf_group_proc(group, rank));
        const int *first = hf_map_get(&first_on_node, node);
        nodes[rank] = first ? *first : layout->node_count++;
        if (!first) {
            hf_map_put(&first_on_node, node, &nodes[rank]);
            *HF_APPEND(layout->first_ranks, listed) = rank;
        }
        layout->consecutive &= nodes[rank] == layout->node_count - 1;
    }
    *HF_APPEND(layout->first_ranks, listed) = group->size;
    hf_map_clear(&first_on_node);
}

/* The group of node leaders: each node's lowest rank, except that `root` leads its own node. */
static struct hf_group *leaders_with(const struct layout *layout, const struct hf_group *group, int root)
{
    uint32_t *procs = hf_reallocate(NULL, (size_t)layout->node_count, sizeof *procs);
    for (int node = 0; node < layout->node_count; node++)
        procs[node] = hf_group_proc(group, node == layout->node_of_rank[root] ? root : layout->first_ranks[node]);
    struct hf_group *leaders = hf_group_of_procs(procs, layout->node_count);
    free(procs);
    return leaders;
}

static void make_tiers(struct layout *layout, const struct hf_group *group)
{
    uint32_t *procs = hf_reallocate(NULL, (size_t)group->size, sizeof *procs);
    int count = 0;
    for (int rank = 0; rank < group->size; rank++)
        if (layout->node_of_rank[rank] == layout->node_of_rank[group->rank])
            procs[count++] = hf_group_proc(group, rank);
    layout->node = hf_group_of_procs(procs, count);
    layout->leaders = leaders_with(layout, group, 0);

    int *sizes = hf_allocate((size_t)layout->node_count * sizeof *sizes);
    for (int rank = 0; rank < group->size; rank++)
        if (sizes[layout->node_of_rank[rank]]++ == layout->node->rank)
            procs[layout->node_of_rank[rank]] = hf_group_proc(group, rank);
    bool even = true;
    for (int node = 0; node < layout->node_count; node++)
        even &= sizes[node] == count;
    layout->column = even ? hf_group_of_procs(procs, layout->node_count) : NULL;
    free(sizes);
    free(procs);
}

/* Whether all of `group` is in this process's MPI_COMM_WORLD. Processes that were started at different times might
 * disagree on whether the node is oversubscribed, and so choose different algorithms. */
static bool started_together(const struct hf_group *group)
{
    for (int rank = 0; rank < group->size; rank++)
        if (hf_group_proc(group, rank) - hf_state.welcome->world_first >= hf_state.welcome->world_size)
            return false;
    return true;
}

static struct layout *make_layout(const struct hf_group *group)
{
    struct layout *layout = hf_allocate(sizeof *layout);
    layout->part.release = release;
    number_nodes(layout, group);
    if (layout->node_count > 1 && layout->node_count < group->size) {
        make_tiers(layout, group);
    } else {
        layout->node = layout->node_count == 1 ? hf_retain(group) : NULL;
        free(layout->node_of_rank);
        free(layout->first_ranks);
        layout->node_of_rank = layout->first_ranks = NULL;
    }
    layout->oversubscribed = layout->node && hf_state.began_oversubscribed && started_together(layout->node);
    return layout;
}

static const struct layout *layout_of(struct hf_comm *comm)
{
    if (HF_UNLIKELY(!comm->parts[HF_PART_LAYOUT]))
        comm->parts[HF_PART_LAYOUT] = &make_layout(comm->group)->part;
    return (const struct layout *)comm->parts[HF_PART_LAYOUT];
}

bool hf_tiers_look_up(const struct hf_team *team, int root, enum hf_tier_order order, struct hf_tiers *tiers)
{
    struct hf_schedule *schedule = team->schedule;
    const struct hf_group *group = team->group;
    if (group != schedule->comm->group || team->shift)
        return false;
    const struct layout *layout = layout_of(schedule->comm);
    if (!layout->leaders || (order == HF_RANK_ORDER && !layout->consecutive))
        return false;
    *tiers = (struct hf_tiers){.node = hf_team_of(schedule, layout->node),
                               .leaders = hf_team_of(schedule, layout->leaders),
                               .leaders_root = layout->node_of_rank[root],
                               .even = layout->column != NULL,
                               .first_ranks = layout->first_ranks};
    if (tiers->even)
        tiers->column = hf_team_of(schedule, layout->column);
    if (tiers->leaders_root == layout->node_of_rank[team->rank])
        tiers->node_root = hf_group_rank_of(layout->node, hf_group_proc(group, root));
    tiers->leads = tiers->node.rank == tiers->node_root;
    if (tiers->leads && root != layout->first_ranks[tiers->leaders_root]) {
        struct hf_group *leaders = leaders_with(layout, group, root);
        tiers->leaders = hf_team_of(schedule, leaders);
        hf_schedule_hold(schedule, leaders);
        hf_release(leaders);
    }
    return true;
}

bool hf_crowding_look_up(const struct hf_team *team)
{
    struct hf_comm *comm = team->schedule->comm;
    /* Answer for a subgroup without building the layout. The only subgroup that can count as oversubscribed is the
     * layout's own group of this node's ranks, which does not exist until the layout is built. */
    if (team->group != comm->group && !comm->parts[HF_PART_LAYOUT])
        return false;
    const struct layout *layout = layout_of(comm);
    return layout->oversubscribed && team->group == layout->node;
}

bool hf_team_has_node_each(const struct hf_team *team)
{
    struct hf_comm *comm = team->schedule->comm;
    return team->size > 2 && team->size == comm->size && team->group == comm->group && !team->shift &&
           !layout_of(comm)->node;
}
