/* Before a daemon leaves on purpose, other nodes take over the copies and shards that it holds. */
#pragma once

#include "daemon/job/job.h"

/* Tells each job that this node is leaving, and returns whether the node may go: because all is handed over that can
 * be, or because nothing has moved for ten seconds. Call it until it is true. */
bool hf_handover_is_done(void);
