/* Makes on this node what no node has ready: a whole part from its shards, or a shard from the whole part. What it
 * fetches for that is temporary. */
#pragma once

#include "daemon/checkpoint/store.h"

/* Ends in hf_copies_conclude, unless the part is dropped first. */
void hf_rebuild_start(struct hf_job *job, struct hf_part *part);

/* Call when a part has come or failed, or room may be free. In the loop's next turn, the rebuilds go on, and the
 * temporary parts that nothing needs are dropped. */
void hf_rebuild_soon(struct hf_job *job);
