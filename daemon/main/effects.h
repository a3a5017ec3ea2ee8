/* Carries out a job's effects on this node. */
#pragma once

#include "daemon/job/job.h"

void hf_effect_carry_out(struct hf_job *job, const struct hf_effect *effect);

/* Acts on a fact that needs work here but gives no effect for it, such as a signal or a revoke. */
void hf_fact_carry_out(struct hf_job *job, uint64_t origin, const Hf__JobFact *fact);
