/* Jobs of one user that have connected to each other; proto/wire/connected.h says how they name each other's processes.
 * The nodes of each job join the other's scope, so a question about the other job's processes is answered locally. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/connected.h"

/* The job id for agreements that span jobs, whose groups use full names. No real job has this id. */
enum { HF_CONNECTED_TOPIC = 1 };

/* Whether these are two different jobs of one user on a standing cluster. False if `other` is NULL. */
bool hf_jobs_may_connect(const struct hf_job *job, const struct hf_job *other);

static inline bool hf_job_has_met(const struct hf_job *job, uint32_t number)
{
    return hf_procs_contain(HF_PROCS_OF(job->record, met), number);
}

/* The process that `job` knows by `id`, which may be a full name in a connected job. Its `count` is 0 if there is
 * none. */
struct hf_proc hf_connected_resolve(const struct hf_job *job, uint32_t id);

/* The id by which `job` knows the process, or the process's full name if `job` is NULL. */
uint32_t hf_connected_id_in(const struct hf_job *job, struct hf_proc proc);

enum hf_fate hf_connected_fate(struct hf_proc proc);

/* Like hf_runs_valid, for a group that may include processes of the jobs that `job` has met (connected to). */
bool hf_connected_runs_valid(const struct hf_job *job, struct hf_runs runs);

/* Marks each job that `job` has connected to, and `job` itself if another has connected to it, so that their failures
 * are passed on. If `job` has ranks on this node, also fetches the other jobs' records. Call when `job` appears,
 * connects or launches processes. */
void hf_connected_note_meetings(struct hf_job *job);

/* Adds each job's nodes to the other's scope. Call before the jobs share a communicator, so that a revoke reaches the
 * nodes of both. */
void hf_connected_introduce(const struct hf_job *job, const struct hf_job *other);

/* Whether an unfinished job has connected to the job with this number. If so, the number must not be reused. */
bool hf_connected_is_remembered(uint32_t number);

struct hf_whereabouts hf_connected_find_proc(uint32_t name);
