#include "libmpi/coll/chain.h"

enum { SHORTEST_SEGMENT = 32 * HF_KIB, LONGEST_SEGMENT = 128 * HF_KIB, SEGMENTS_PER_NODE = 8, FEWEST_PER_NODE = 2 };

bool hf_chain_of(const struct hf_team *team, int root, MPI_Count bytes, struct hf_chain *chain)
{
    struct hf_tiers tiers = {.leaders_root = root};
    if (bytes < 4 * SHORTEST_SEGMENT)
        return false;
    if (hf_tiers_of(team, root, HF_ANY_ORDER, &tiers))
        *chain = (struct hf_chain){tiers.node, tiers.leaders, tiers.node_root, tiers.leads, 0};
    else if (hf_team_has_node_each(team))
        *chain = (struct hf_chain){{team->schedule, team->group, 0, 1, team->rank}, *team, 0, true, 0};
    else
        return false;
    if (chain->leads)
        chain->links = hf_team_rooted(&chain->links, tiers.leaders_root);
    MPI_Count nodes = chain->links.size;
    chain->segment_bytes = HF_MIN(HF_MAX(bytes / (SEGMENTS_PER_NODE * nodes), SHORTEST_SEGMENT), LONGEST_SEGMENT);
    return bytes >= FEWEST_PER_NODE * nodes * SHORTEST_SEGMENT;
}
