/* Job requests that a communicator's ranks make collectively. */
#pragma once

#include "libmpi/client/job_requests.h"
#include "libmpi/core/communicator.h"

/* Fails, at every rank, if the group spans several jobs, since a job request concerns only one. */
int hf_job_request_check_group(const struct hf_group *group);

/* Returns once every daemon has all the job's events that this node's daemon had. */
void hf_job_request_await_all_daemons(void);

/* The id for a job request that a root makes in a collective call. Every rank calls this, and then joins a barrier. */
uint64_t hf_job_request_next_id(struct hf_comm *comm);

/* Asks the coordinator to fail job request `id` with `error` and the current error text. `count` is the number of
 * processes that a spawn asked for. */
void hf_job_request_give_up(struct hf_comm *comm, uint64_t id, int error, uint32_t count);

/* Non-root ranks call this so that job request `id` is answered even if the root never makes it. It asks the
 * coordinator to fail the request if the root dies, or if the caller's barrier or a later step gave an `error`. */
void hf_job_request_follow(struct hf_comm *comm, int root, uint64_t id, int error);

/* Makes a group from (first id, count) pairs. The ids may come from hf_proc_export. Returns a new reference. */
struct hf_group *hf_group_of_runs(struct hf_runs runs);
