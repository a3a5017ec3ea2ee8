/* Jobs of one user that have connected to each other. Across jobs a process goes by its *full name*, which combines its
 * job's number and its id (proto/wire/connected.h). The nodes of each job get the other job's record, so a daemon
 * answers questions about the other job's processes locally. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/connected.h"

/* The stand-in job id for an agreement among the processes of several jobs. No real job has this id. */
enum { HF_CONNECTED_TOPIC = 1 };

/* Whether these are two different jobs of one user. False if `other` is NULL. */
bool hf_jobs_may_connect(const struct hf_job *job, const struct hf_job *other);

static inline bool hf_job_has_met(const struct hf_job *job, uint32_t number)
{
    return hf_procs_contain(HF_PROCS_OF(job->record, met), number);
}

/* Looks up `id`, which is either one of `job`'s own process ids or the full name of a connected job's process. The
 * result's `count` is 0 if there is no such process. */
struct hf_proc hf_connected_resolve(const struct hf_job *job, uint32_t id);

/* Returns the process's plain id if it belongs to `job`, and otherwise its full name. `job` may be NULL. */
uint32_t hf_connected_id_in(const struct hf_job *job, struct hf_proc proc);

enum hf_fate hf_connected_fate(struct hf_proc proc);

/* Whether the id ranges in `runs` are well formed, and name only processes of `job` or of jobs it has connected to. */
bool hf_connected_runs_valid(const struct hf_job *job, struct hf_runs runs);

/* Flags every job that `job` has connected to, so that the flagged job's failures are reported to other jobs. Flags
 * `job` too if another job has connected to it. If `job` has ranks on this node, also fetches the other jobs' records.
 * Call when `job` appears, connects or launches processes. */
void hf_connected_note_meetings(struct hf_job *job);

/* Adds each job's nodes to the other's scope. Call before the jobs share a communicator, so that a revoke reaches the
 * nodes of both. */
void hf_connected_introduce(const struct hf_job *job, const struct hf_job *other);

/* Whether an unfinished job has connected to the job with this number. If so, the number must not be reused. */
bool hf_connected_is_remembered(uint32_t number);

struct hf_whereabouts hf_connected_find_proc(uint32_t name);
