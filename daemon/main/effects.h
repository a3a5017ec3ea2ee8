/* Carries out on this node what the changes to a job's record call for. */
#pragma once

#include "daemon/job/job.h"

void hf_effect_carry_out(struct hf_job *job, const struct hf_effect *effect);

/* Carries out the actions of a fact that do not come from the record, such as a signal or a revoke. */
void hf_fact_carry_out(struct hf_job *job, uint64_t origin, const Hf__JobFact *fact);
