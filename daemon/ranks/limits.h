/* Limits on one job's use of the daemons, so that a rank that floods or stalls harms no other job. */
#pragma once

#include "daemon/ranks/rank.h"
#include "rank.pb-c.h"

/* How a rank's request counts towards the rate limit, according to the traffic between daemons that it can cause: none,
 * a message to one daemon, or a fact that is broadcast. */
enum hf_request_cost { HF_COSTS_NOTHING, HF_COSTS_A_MESSAGE, HF_COSTS_A_FACT };

/* Checks a rank's request against the limits. If it exceeds one, kills the rank and returns false. If the job merely
 * sends requests too fast, accepts this one, but stops reading the rank's socket until hf_limits_tick resumes it. */
bool hf_limits_admit(struct hf_rank *rank, const Hf__RankRequest *request, enum hf_request_cost cost);

/* Checks whether another notice may be queued for the rank. If too many are unread, kills the rank and returns
 * false. */
bool hf_limits_admit_notice(struct hf_rank *rank, const Hf__Notice *notice);

void hf_limits_tick(struct hf_job *job);

/* Whether a finished job's record must be dropped, because it is large and the daemon is short of memory. */
bool hf_limits_must_forget(const struct hf_job *job);
