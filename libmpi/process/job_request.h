/* Job requests that a communicator's members make together. */
#pragma once

#include "libmpi/client/job_requests.h"
#include "libmpi/core/communicator.h"

/* A request concerns one job. This fails at every member of a group that spans several. */
int hf_job_request_check_group(const struct hf_group *group);

/* Returns once every daemon has all the job's events that this node's daemon had. */
void hf_job_request_await_all_daemons(void);

/* For a collective call in which a root makes the request. Each member takes the id first, and then joins a barrier. */
uint64_t hf_job_request_next_id(struct hf_comm *comm);

/* Requests, under the same id, that the call fail with this error and the current error text. `count` is the number of
 * processes that a spawn asked for. */
void hf_job_request_give_up(struct hf_comm *comm, uint64_t id, int error, uint32_t count);

/* For the members other than the root: makes sure that an answer will come, by giving up if `error` is set or the root
 * dies. `error` is that of the barrier, or of a later step. */
void hf_job_request_follow(struct hf_comm *comm, int root, uint64_t id, int error);

/* `runs` holds process ids or full names. Returns a new reference. */
struct hf_group *hf_group_of_runs(struct hf_runs runs);
