/* Carries out a job's effects on this node. */
#pragma once

#include "daemon/job/job.h"

void hf_effect_carry_out(struct hf_job *job, const struct hf_effect *effect);

/* Acts on a fact, such as a signal or a revoke, that needs work on this node but gives no effect from the record. */
void hf_fact_carry_out(struct hf_job *job, uint64_t origin, const Hf__JobFact *fact);
