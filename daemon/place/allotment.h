/* The slots of a standing cluster: which are in use, and which a new job gets. Only the coordinator asks. */
#pragma once

#include "daemon/record/job.h"

/* How many slots are in use, by the node's place in the view. `except` may be NULL. The caller frees the array. */
uint32_t *hf_slots_in_use(const struct hf_job *except);

/* `spec` has no programs. With no `ranks`, the job takes every slot that it can have. The caller frees the message. */
Hf__Grant *hf_allot(const Hf__JobSpec *spec, uint32_t ranks);
