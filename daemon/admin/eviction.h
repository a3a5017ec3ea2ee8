/* Evicts a node at an administrator's request. A node that still answers first hands over its checkpoints. */
#pragma once

#include "daemon/protocol/cluster.h"

/* Asks the node to leave, and declares it dead once it falls silent, or at once with `force`. The node may still be up
 * when this returns. If this daemon is paused by a network partition, `force` is required. The nodes on this side of
 * the partition then resume once every member on the other side has been evicted. Returns NULL, or a refusal that the
 * caller frees. */
char *hf_evict(const Hf__Member *node, bool force);

/* hf_eviction_leave runs at the node being evicted, when the daemon `asker` asks it to leave. hf_eviction_defer runs at
 * the asker, and postpones declaring `node` dead because the node is still handing over its checkpoints. */
void hf_eviction_leave(uint64_t asker);
void hf_eviction_defer(uint64_t node);
