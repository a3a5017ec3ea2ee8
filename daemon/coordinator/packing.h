/* Compresses the facts that have an entry for each node: launches, lists of hosts, and commits of checkpoints. Nodes
 * are named by serial number, and each list of numbers (a *column*) is sent as arithmetic progressions. For a job with
 * a regular layout, these facts are then as short at 10,000 nodes as at 10. */
#pragma once

#include "daemon/protocol/cluster.h"

/* These return a packed or unpacked copy of `fact`, which the caller frees, or NULL if `fact` needs no conversion. To
 * pack a launch or a list of hosts, all the nodes that it names must be in `view`. */
Hf__JobFact *hf_fact_pack(const struct hf_view *view, const Hf__JobFact *fact);
Hf__JobFact *hf_fact_unpack(const struct hf_cluster *cluster, const Hf__JobFact *fact);
