/* Jobs of one user that have connected to each other; proto/wire/connected.h says how they name each other's processes.
 * Every daemon has every job's record, so it answers for the other job itself. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/connected.h"

/* An agreement between jobs runs under this, in full names. No job has it as its id. */
enum { HF_CONNECTED_TOPIC = 1 };

/* Accepts a NULL `other`. */
bool hf_jobs_may_connect(const struct hf_job *job, const struct hf_job *other);

static inline bool hf_job_has_met(const struct hf_job *job, uint32_t number)
{
    return hf_procs_contain(HF_PROCS_OF(job->record, met), number);
}

/* The process that `job` knows by `id`, with a count of 0 if there is none. */
struct hf_proc hf_connected_resolve(const struct hf_job *job, uint32_t id);

/* The reverse. With a NULL `job`, it is the process's full name. */
uint32_t hf_connected_id_in(const struct hf_job *job, struct hf_proc proc);

enum hf_fate hf_connected_fate(struct hf_proc proc);

/* As hf_runs_valid, for a group that may have members in the jobs that this one has met. */
bool hf_connected_runs_valid(const struct hf_job *job, struct hf_runs runs);

/* Sets `was_met`, for this job and for those that it has met. Call when it has appeared, or has met another. */
void hf_connected_note_meetings(struct hf_job *job);

/* Whether a running job has met the one with that number, so that no other may have the number. */
bool hf_connected_is_remembered(uint32_t number);

struct hf_whereabouts hf_connected_find_proc(uint32_t name);
