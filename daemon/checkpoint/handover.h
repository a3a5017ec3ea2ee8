/* When a node is evacuated, or its daemon leaves on purpose, other nodes take over the copies and shards that it holds.
 */
#pragma once

#include "daemon/job/job.h"

/* Tells each job that this node is leaving. Returns true once everything possible has been handed over, or after ten
 * seconds without progress. Call it repeatedly until then. */
bool hf_handover_is_done(void);

/* Tells the job when this node is evacuated and has none of its processes, and when that is no longer so. */
void hf_handover_tick(struct hf_job *job);

/* Puts in `nodes`, by id, the Member of each node that holds a part of the job's checkpoints and has not handed it
 * over. */
void hf_handover_list_needed(struct hf_job *job, struct hf_map *nodes);
