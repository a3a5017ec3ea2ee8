/* What a job's specification says of the job as a whole. */
#pragma once

#include "types.pb-c.h"

uint64_t hf_spec_ranks(const Hf__JobSpec *spec);

/* The name in listings. */
const char *hf_spec_name(const Hf__JobSpec *spec);

/* As --on-failure spells it. */
const char *hf_spec_policy_name(const Hf__JobSpec *spec);
