/* Evicting a node at an administrator's word. A node that still answers first hands over its checkpoints. */
#pragma once

#include "daemon/protocol/cluster.h"

/* Asks the node to leave, and declares it dead once it falls silent, or at once with `force`. So the node may still be
 * up when this returns. A daemon that is paused by a partition needs `force`; its side resumes once every member that
 * it cannot reach is evicted. Returns NULL, or a refusal that the caller frees. */
char *hf_evict(const Hf__Member *node, bool force);

/* The two messages of an eviction: `leave`, and its answer `handing_over`. */
void hf_eviction_leave(uint64_t asker);
void hf_eviction_defer(uint64_t node);
