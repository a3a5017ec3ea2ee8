/* Warns of a slow node: one whose daemon repeatedly stalls or answers heartbeats late, by less than the node timeout.
 * The leader tells a member of its late answers. The member decides whether to warn, since only it knows whether it was
 * merely waiting for a processor. */
#pragma once

#include <stdint.h>

void hf_slow_node_tick(void);

/* The leader reports that this daemon took `late_ms` to answer a heartbeat. */
void hf_slow_node_was_late(uint64_t late_ms);
