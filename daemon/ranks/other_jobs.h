/* What this node's ranks hear of the jobs that theirs has connected to.
 *
 * A rank that has connected to ("met") another job hears of each process there that dies or finalizes. Such a death
 * does not trigger the failure policy of the rank's own job: only the calls that involve the dead process fail. */
#pragma once

#include "daemon/job/connected.h"
#include "daemon/ranks/rank.h"

void hf_other_jobs_meet(struct hf_rank *rank, const Hf__Meet *request);

/* Call when processes have finalized, have been lost or have exited. */
void hf_other_jobs_tell_fates(const struct hf_job *job, uint32_t first, uint32_t count);

/* Passes a revoke on to the communicator's processes that belong to other jobs. */
void hf_other_jobs_revoke(const struct hf_job *job, const Hf__Revoke *revoke);

/* Contributes the rank's vote to an agreement that spans jobs. Returns false, doing nothing, for one within the job. */
bool hf_other_jobs_contribute(const struct hf_rank *rank, const Hf__Vote *vote);
void hf_other_jobs_decided(const Hf__Vote *decision);
