/* Daemons trust each other, but decoding does not show that a fact has all its parts. Every daemon gets every fact, and
 * so does each that joins, so one that lacked a part would bring them all down. */
#pragma once

#include "job.pb-c.h"
#include "proto/base/util.h"

bool hf_fact_is_whole(const Hf__JobFact *fact);
