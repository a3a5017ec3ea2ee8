/* Tells this node's ranks about the other jobs that their job has connected to.
 *
 * A rank that has connected to ("met") another job is told when any process of that job dies or finalizes. Such a death
 * does not trigger the failure policy of the rank's own job: only the calls that involve the dead process fail. */
#pragma once

#include "daemon/job/connected.h"
#include "daemon/ranks/rank.h"

void hf_other_jobs_meet(struct hf_rank *rank, const Hf__Meet *request);

/* Tells the local ranks that have connected to `job` from other jobs that the `count` processes of `job` from id
 * `first` on have finalized, been lost or exited. */
void hf_other_jobs_tell_fates(const struct hf_job *job, uint32_t first, uint32_t count);

/* Passes a revoke on to the communicator's processes that belong to other jobs. */
void hf_other_jobs_revoke(const struct hf_job *job, const Hf__Revoke *revoke);

/* Contributes the rank's vote to an agreement among processes of several jobs. Returns false, and does nothing, if all
 * the processes are in the rank's own job. */
bool hf_other_jobs_contribute(const struct hf_rank *rank, const Hf__Vote *vote);
void hf_other_jobs_decided(const Hf__Vote *decision);

/* These take what another private job has sent to this gateway (daemon/job/gateway.h).
 *
 * Each private cluster runs an agreement of its own. Votes also go to the group's jobs with lower numbers, and
 * decisions to those with higher ones, where they stand for the sender's votes. So the lowest job decides, and if its
 * processes are lost, the next one does. */
void hf_other_jobs_take_revoke(const struct hf_job *job, const Hf__Revoke *named);
void hf_other_jobs_take_vote(uint32_t voter, const Hf__Vote *vote);
void hf_other_jobs_take_decision(uint32_t number, const Hf__Vote *decision);
