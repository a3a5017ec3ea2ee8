/* What this node's ranks hear of the jobs that theirs has connected to.
 *
 * A rank that has met a job hears of each of its processes that dies or finalizes, whatever either job's policy is. The
 * policy of its own job is not applied: only the calls that involve the dead fail. */
#pragma once

#include "daemon/job/connected.h"
#include "daemon/ranks/rank.h"

void hf_other_jobs_meet(struct hf_rank *rank, const Hf__Meet *request);

/* Call when processes have finalized, have been lost or have exited. */
void hf_other_jobs_tell_fates(const struct hf_job *job, uint32_t first, uint32_t count);

/* Passes a revoke on to the group's members in other jobs. */
void hf_other_jobs_revoke(const struct hf_job *job, const Hf__Revoke *revoke);

/* Returns false for an agreement within the job. */
bool hf_other_jobs_contribute(const struct hf_rank *rank, const Hf__Vote *vote);
void hf_other_jobs_decided(const Hf__Vote *decision);
