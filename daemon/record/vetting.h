/* Whether a decoded fact has all the fields that it needs, which protobuf does not check. A malformed fact would crash
 * all of the job's daemons, including any that joins later, because each one applies every fact. */
#pragma once

#include "job.pb-c.h"
#include "proto/base/util.h"

bool hf_fact_is_whole(const Hf__JobFact *fact);
bool hf_launch_is_whole(const Hf__Launch *launch, size_t app_count);
