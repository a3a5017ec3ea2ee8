/* The slots of a standing cluster: which are in use, and which a new job gets. Only the coordinator calls these. */
#pragma once

#include "daemon/job/job.h"

/* Returns, for each member of the view, the slots that no job but `job` uses. The caller frees the array. */
struct hf_node_room *hf_rooms_for(const struct hf_job *job);

/* Chooses slots for a new job, or refuses it. `spec->apps` is empty, so `ranks` gives the job's size; 0 asks for every
 * available slot. The caller frees the Grant. */
Hf__Grant *hf_allot(const Hf__JobSpec *spec, uint32_t ranks);
