/* Asking the daemons for a change to the job, such as a spawn or a commit. Several members of a group may make requests
 * with the same id. The coordinator decides on one of them, and every member gets the same answer, whoever dies. */
#pragma once

#include "libmpi/client/daemon.h"
#include "libmpi/core/communicator.h"

#define HF_JOB_REQUEST(CASE, ...) \
    HF_MESSAGE(JobRequest, job_request, .body_case = HF__JOB_REQUEST__BODY_##CASE, __VA_ARGS__)

/* A request concerns one job. This fails at every member of a group that spans several. */
int hf_job_request_check_group(const struct hf_group *group);

/* Fills in the request's process and group. A NULL `group` is this process alone. */
void hf_job_request_make(Hf__JobRequest *job_request, const struct hf_group *group);

/* Returns once every daemon has all the job's facts that this node's daemon had. */
void hf_job_request_await_all_daemons(void);

/* For a collective call in which a root makes the request. Each member takes the id first, and then joins a barrier. */
uint64_t hf_job_request_next_id(struct hf_comm *comm);

/* Requests, under the same id, that the call fail with this error and the current detail. `count` goes in the answer.
 */
void hf_job_request_give_up(struct hf_comm *comm, uint64_t id, int error, uint32_t count);

/* For the members other than the root: makes sure that an answer will come, by giving up if `error` is set or the root
 * dies. `error` is that of the barrier, or of a later step. */
void hf_job_request_follow(struct hf_comm *comm, int root, uint64_t id, int error);

/* The answer may come before this process has made the request. */
bool hf_job_request_is_answered(uint64_t id);

/* Waits for the answer, which the caller frees. */
Hf__Answer *hf_job_request_await(uint64_t id);

/* MPI_SUCCESS, the error that a member gave up with, or `refused`. */
int hf_answer_error(const Hf__Answer *answer, int refused);

/* `runs` holds process ids or full names. Returns a new reference. */
struct hf_group *hf_group_of_runs(struct hf_runs runs);
