/* Checks that a decoded fact has all the fields that it needs, which protobuf does not. Every daemon gets every fact,
 * even one that joins later, so a malformed fact would crash them all. */
#pragma once

#include "job.pb-c.h"
#include "proto/base/util.h"

bool hf_fact_is_whole(const Hf__JobFact *fact);
