/* Evicts a node at an administrator's request. A node that still answers first hands over its checkpoints. */
#pragma once

#include "daemon/protocol/cluster.h"

/* Asks the node to leave, and declares it dead once it falls silent, or at once with `force`. The node may still be up
 * when this returns. If this daemon is paused by a network partition, `force` is required, and its side resumes once
 * every member that it cannot reach has been evicted. Returns NULL, or a refusal that the caller frees. */
char *hf_evict(const Hf__Member *node, bool force);

/* hf_eviction_leave handles the message `leave`, at the node that is being evicted. hf_eviction_defer handles the
 * answer `handing_over`, which postpones declaring that node dead. */
void hf_eviction_leave(uint64_t asker);
void hf_eviction_defer(uint64_t node);
