/* The slots of a standing cluster: which are in use, and which a new job gets. Only the coordinator calls these. */
#pragma once

#include "daemon/job/job.h"

/* The slots that other jobs leave to `job`, indexed as the view's members. The caller frees the array. */
struct hf_node_room *hf_rooms_for(const struct hf_job *job);

/* Chooses slots for a new job, or refuses it. `spec` comes without its programs. If `ranks` is 0, the job takes every
 * slot that it can have. The caller frees the Grant. */
Hf__Grant *hf_allot(const Hf__JobSpec *spec, uint32_t ranks);
