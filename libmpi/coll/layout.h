/* How a communicator's ranks are spread over nodes. Every rank computes the same layout, without communicating. */
#pragma once

#include "libmpi/coll/schedule.h"

/* A team split for a hierarchical algorithm, which works within each node and then among one leader rank per node. */
struct hf_tiers {
    struct hf_team node;    /* the team's ranks on this node, in the team's order */
    struct hf_team leaders; /* the leader rank of each node; valid only if this rank is one (`leads`) */
    struct hf_team column;  /* the ranks, one per node, whose node-local rank equals this one's; set only if `even` */
    int node_root;          /* the rank, within `node`, of this node's leader */
    int leaders_root;
    bool leads;
    bool even;              /* all nodes have the same number of ranks */
    const int *first_ranks; /* the lowest rank of each node, and then the team's size */
};

enum hf_tier_order { HF_ANY_ORDER, HF_RANK_ORDER };

bool hf_tiers_look_up(const struct hf_team *team, int root, enum hf_tier_order order, struct hf_tiers *tiers);
bool hf_crowding_look_up(const struct hf_team *team);

/* Whether the team is a communicator's whole group of more than two ranks, and each is on a node of its own. */
bool hf_team_has_node_each(const struct hf_team *team);

/* Splits a team by node into `*tiers`. Each node's leader is its lowest rank, except that `root` leads its own node.
 * Returns false if a hierarchical algorithm would gain nothing, or if `order` is HF_RANK_ORDER and some node's ranks
 * are not consecutive. */
static inline bool hf_tiers_of(const struct hf_team *team, int root, enum hf_tier_order order, struct hf_tiers *tiers)
{
    return team->size > 2 && hf_tiers_look_up(team, root, order, tiers);
}

static inline enum hf_tier_order hf_order_for(const struct hf_op *op)
{
    return op->commutative ? HF_ANY_ORDER : HF_RANK_ORDER;
}

/* Whether the team is on one node, whose ranks outnumbered its cores when they started. Ranks then wait for a core in
 * every round, so an algorithm with fewer messages in total beats one with fewer rounds. */
static inline bool hf_team_is_oversubscribed(const struct hf_team *team)
{
    return team->size > 2 && hf_crowding_look_up(team);
}
