/* Before a daemon leaves on purpose, other nodes take over the copies and shards that it holds. */
#pragma once

#include "daemon/job/job.h"

/* Tells each job that this node is leaving. Returns true once everything possible has been handed over, or after ten
 * seconds without progress. Call it repeatedly until then. */
bool hf_handover_is_done(void);
