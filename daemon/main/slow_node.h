/* Names a node that crawls, short of the node timeout: its daemon stalls, or its heartbeats are late, again and again.
 * The leader of the membership tells a member of its late heartbeats, and the member judges, since only it knows
 * whether it was merely waiting for a processor. */
#pragma once

#include <stdint.h>

void hf_slow_node_tick(void);

/* The leader has waited so long for this daemon to answer a heartbeat. */
void hf_slow_node_was_late(uint64_t late_ms);
