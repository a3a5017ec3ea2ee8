/* The coordinator drains nodes that keep going down, or that cannot start what others can. It also spreads the ranks
 * that had to double up, once there are nodes for them again. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

/* A node that is lost `losses` times within `within_ms` is drained. `losses` is 0 for never. */
void hf_sick_nodes_start(uint32_t losses, uint64_t within_ms);

/* Call for each unfinished job at each tick, and for a job that has just finished. */
void hf_sick_nodes_judge(struct hf_job *job);

void hf_sick_nodes_serialize(struct hf_archive *archive);
