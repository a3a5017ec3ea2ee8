/* Helpers for collective calls, such as MPI_Comm_spawn, that need a decision from the coordinator (a job request). */
#pragma once

#include "libmpi/client/job_requests.h"
#include "libmpi/core/communicator.h"

/* Returns an error if the group has processes of several jobs, since a job request can concern only one job. Every rank
 * gets the same result. */
int hf_job_request_check_group(const struct hf_group *group);

/* Waits until all the job's daemons know every fact about the job that this node's daemon knows now. */
void hf_job_request_await_all_daemons(void);

/* Returns the id for the job request that the root of a collective call will make. Every rank of `comm` must call this,
 * gets the same id, and must then enter a barrier. */
uint64_t hf_job_request_next_id(struct hf_comm *comm);

/* Asks the coordinator to fail job request `id` with `error` and the current error text. `count` is the number of
 * processes that a spawn asked for. */
void hf_job_request_give_up(struct hf_comm *comm, uint64_t id, int error, uint32_t count);

/* Makes sure that job request `id` gets an answer even if the root never makes it. Each other rank calls this after a
 * barrier with the root, passing any `error` so far. On an error, or if the root dies before the answer comes, it asks
 * the coordinator to fail the request. */
void hf_job_request_follow(struct hf_comm *comm, int root, uint64_t id, int error);

/* Makes a group from (first process id, count) pairs, and returns a new reference to it. An id may be a full name,
 * which includes its job's number (hf_proc_export). */
struct hf_group *hf_group_of_runs(struct hf_runs runs);
