/* Long broadcasts and reductions pass from node to node in segments. Each link then carries the data once, and all
 * links do so at the same time. */
#pragma once

#include "libmpi/coll/layout.h"

struct hf_chain {
    struct hf_team node;  /* the team's ranks on this node */
    struct hf_team links; /* one rank of each node, with the root first; valid only if this rank is one (`leads`) */
    int node_root;
    bool leads;
    MPI_Count segment_bytes;
};

/* Returns false unless the team spans several nodes, and `bytes` is long enough to fill the pipeline. */
bool hf_chain_of(const struct hf_team *team, int root, MPI_Count bytes, struct hf_chain *chain);
