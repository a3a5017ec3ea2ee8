/* The slots of a standing cluster: which are in use, and which a new job gets. Only the coordinator asks. */
#pragma once

#include "daemon/job/job.h"

/* What other jobs leave this one, by the node's place in the view. The caller frees the array. */
struct hf_node_room *hf_rooms_for(const struct hf_job *job);

/* `spec` has no programs. With no `ranks`, the job takes every slot that it can have. The caller frees the message. */
Hf__Grant *hf_allot(const Hf__JobSpec *spec, uint32_t ranks);
