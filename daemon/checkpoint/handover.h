/* When a node is evacuated, or its daemon leaves on purpose, other nodes take over the copies and shards that it holds.
 */
#pragma once

#include "daemon/job/job.h"

/* Tells each job's daemons that this node is leaving. Returns true once other nodes have taken over all the checkpoint
 * data that they can, or after ten seconds without progress. Call it repeatedly until then. */
bool hf_handover_is_done(void);

/* Tells the job's daemons that this node is leaving, once it is evacuated and runs none of the job's processes.
 * Withdraws that announcement if either condition ends. */
void hf_handover_tick(struct hf_job *job);

/* Lists the nodes that are still needed because they hold a part of the job's checkpoints and have not handed it over.
 * `nodes` maps each such node's id to its Hf__Member. */
void hf_handover_list_needed(struct hf_job *job, struct hf_map *nodes);
