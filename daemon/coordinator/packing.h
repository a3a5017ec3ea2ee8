/* Launches, lists of hosts and commits have an entry for each node, and every daemon of the job gets them. To keep
 * those facts small, each list (a *column*) travels as arithmetic progressions, and nodes are named by serial number.
 * For a job with a regular layout, the facts are as short at 10,000 nodes as at 10. */
#pragma once

#include "daemon/protocol/cluster.h"

/* Each returns a fact that the caller frees, or NULL if `fact` is to be used as it is. The nodes that a launch or a
 * list of hosts names must be in `view`. */
Hf__JobFact *hf_fact_pack(const struct hf_view *view, const Hf__JobFact *fact);
Hf__JobFact *hf_fact_unpack(const struct hf_cluster *cluster, const Hf__JobFact *fact);
