/* A simulated job: processes that agree, revoke and die, and the checks on what their daemons tell them. */
#pragma once

#include "tests/sim/world.h"

extern const struct hf_cluster_actions workload_actions;

/* Puts processes on the first `hosts` nodes, which act during the next `duration_ms`. */
void workload_start(int hosts, uint64_t duration_ms);

/* NULL once the nodes in the mask have the same facts, all their decisions, and nothing left to forget. */
const char *workload_unfinished(uint64_t members);

void workload_reset(void);

/* Before any fault: gives every founder some facts, and from then on fails if one sends another any of those. */
void workload_age(int founders);
