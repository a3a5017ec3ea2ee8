/* How a communicator's ranks are spread over nodes. Every rank works out the same answers by itself. */
#pragma once

#include "libmpi/coll/schedule.h"

/* A team in two tiers, so that ranks on a node combine before anything crosses the network. */
struct hf_tiers {
    struct hf_team node;    /* this rank's node, in the team's order */
    struct hf_team leaders; /* one rank of each node; set only if this rank `leads` */
    struct hf_team column;  /* the ranks with the same local rank as this one, on each node; set only if `even` */
    int node_root;          /* the rank in `node` of the process that is in `leaders` */
    int leaders_root;
    bool leads;
    bool even;              /* all nodes have the same number of ranks */
    const int *first_ranks; /* the lowest rank of each node, and then the team's size */
};

enum hf_tier_order { HF_ANY_ORDER, HF_RANK_ORDER };

bool hf_tiers_look_up(const struct hf_team *team, int root, enum hf_tier_order order, struct hf_tiers *tiers);
bool hf_crowding_look_up(const struct hf_team *team);

/* Splits a team into tiers, in which `root` leads its node. Returns false if that would gain nothing, or if the caller
 * needs rank order and some node's ranks are not consecutive. */
static inline bool hf_tiers_of(const struct hf_team *team, int root, enum hf_tier_order order, struct hf_tiers *tiers)
{
    return team->size > 2 && hf_tiers_look_up(team, root, order, tiers);
}

static inline enum hf_tier_order hf_order_for(const struct hf_op *op)
{
    return op->commutative ? HF_ANY_ORDER : HF_RANK_ORDER;
}

/* Whether the team is on one node, whose ranks outnumbered its cores when they started. Every round then costs each
 * rank a turn on a core, so the least work in total beats the shortest path. */
static inline bool hf_team_is_oversubscribed(const struct hf_team *team)
{
    return team->size > 2 && hf_crowding_look_up(team);
}
