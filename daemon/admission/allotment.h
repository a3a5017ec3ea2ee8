/* The slots of a standing cluster: which are in use, and which a new job gets. Only the coordinator calls these. */
#pragma once

#include "daemon/job/job.h"

/* Returns, for each member of the view, how many slots `job` may use there: those that no other job has. The caller
 * frees the array. */
struct hf_node_room *hf_rooms_for(const struct hf_job *job);

/* Chooses the hosts and slots for a new job of `ranks` ranks, or for as many ranks as there are slots if `ranks` is 0.
 * Returns a Grant, which the caller frees, with either the hosts or the reason for a refusal. */
Hf__Grant *hf_allot(const Hf__JobSpec *spec, uint32_t ranks);
