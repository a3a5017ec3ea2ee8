/* What one job may take of the daemons, so that a rank that floods or stalls harms no other job. */
#pragma once

#include "daemon/ranks/rank.h"
#include "rank.pb-c.h"

/* The traffic between daemons that a request can cause, each time that it is repeated. */
enum hf_request_cost { HF_COSTS_NOTHING, HF_COSTS_A_MESSAGE, HF_COSTS_A_FACT };

/* Counts a request. Returns false if it is beyond a limit, for which the rank has been killed. A job that asks too fast
 * is not heard until the next tick. */
bool hf_limits_admit(struct hf_rank *rank, const Hf__RankRequest *request, enum hf_request_cost cost);

/* Call for each notice that is posted to the rank. Returns false as above. */
bool hf_limits_admit_notice(struct hf_rank *rank, const Hf__Notice *notice);

void hf_limits_tick(struct hf_job *job);

/* Whether the record of a finished job is too large to keep now. */
bool hf_limits_must_forget(const struct hf_job *job);
