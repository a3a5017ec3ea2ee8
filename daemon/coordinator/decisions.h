/* What the coordinator decides: whether a job restarts, and the answers to its ranks' requests. */
#pragma once

#include "daemon/coordinator/replica.h"

/* The job's next decision, or NULL if nothing can be decided yet. The caller frees the message. */
Hf__Decision *hf_decide(struct hf_replica *replica);
