/* Limits on one job's use of the daemons, so that a rank that floods or stalls harms no other job. */
#pragma once

#include "daemon/ranks/rank.h"
#include "rank.pb-c.h"

/* What a rank's request is charged against the rate limit: the traffic between daemons that it can cause each time that
 * it is sent. */
enum hf_request_cost { HF_COSTS_NOTHING, HF_COSTS_A_MESSAGE, HF_COSTS_A_FACT };

/* Counts a request. If it exceeds a limit, kills the rank and returns false. If the job sends requests too fast, the
 * rank's socket is not read until a later tick. */
bool hf_limits_admit(struct hf_rank *rank, const Hf__RankRequest *request, enum hf_request_cost cost);

/* Call for each notice to the rank. If too many are unread, kills the rank and returns false. */
bool hf_limits_admit_notice(struct hf_rank *rank, const Hf__Notice *notice);

void hf_limits_tick(struct hf_job *job);

/* Whether a finished job's record must be dropped, because it is large and the daemon is short of memory. */
bool hf_limits_must_forget(const struct hf_job *job);
