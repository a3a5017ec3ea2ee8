/* Computes a whole part from its shards, or a shard from the whole part, when no node has it to send. The inputs that
 * are fetched for this are dropped afterwards. */
#pragma once

#include "daemon/checkpoint/store.h"

/* Starts a rebuild. hf_copies_conclude is called when it ends, unless the part is dropped first. */
void hf_rebuild_start(struct hf_job *job, struct hf_part *part);

/* Continues the rebuilds in the event loop's next turn, and drops the temporary parts that nothing needs any more. Call
 * it when a fetch has succeeded or failed, or when memory may have become free. */
void hf_rebuild_soon(struct hf_job *job);
