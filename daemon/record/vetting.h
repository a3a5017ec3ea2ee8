/* Checks that a decoded fact has all the fields that it needs, since protobuf does not check that. A malformed fact
 * would crash every daemon, including any that joins later, because each one applies every fact. */
#pragma once

#include "job.pb-c.h"
#include "proto/base/util.h"

bool hf_fact_is_whole(const Hf__JobFact *fact);
