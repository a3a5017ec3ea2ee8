/* Warns of a slow node: one whose daemon repeatedly stalls or answers heartbeats late, by less than the node timeout.
 * The leader tells a member when its answers were late. The member decides whether to warn, since only the member knows
 * whether it was merely waiting for a CPU. */
#pragma once

#include <stdint.h>

void hf_slow_node_tick(void);

/* Handles the leader's report that this daemon took `late_ms` to answer a heartbeat. */
void hf_slow_node_was_late(uint64_t late_ms);
