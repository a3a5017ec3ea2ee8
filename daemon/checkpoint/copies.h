/* Copying checkpoint parts between nodes. The node that is to have a part always asks for it, and asks again, or asks
 * another node, until it has the part or gives up. So no transfer waits for a node that has been evicted. */
#pragma once

#include "daemon/checkpoint/store.h"

/* On a new part's own node: asks the job's next nodes to fetch copies of it. */
void hf_copies_spread(struct hf_job *job, struct hf_part *part);

/* Starts to fetch a part, unless this node already has or is fetching it. The source is the node `origin`, or, if that
 * is 0, a node that holds the committed part. */
struct hf_part *hf_copies_fetch(struct hf_job *job, uint64_t id, uint32_t rank, uint64_t origin);

void hf_copies_view_changed(struct hf_job *job);
