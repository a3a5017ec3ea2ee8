/* Stops the ranks if the lease runs out while the daemon is stopped or frozen, and so cannot pause them itself. A rank
 * that has initialized MPI is stopped by a kernel timer (libmpi/client/lease_timer.h). In addition, the reaper, a
 * helper process (reaper.h), stops all of the daemon's descendants. */
#pragma once

#include "proto/base/map.h"

/* Returns when the timer should stop the ranks. That is after the lease ends, when a working daemon pauses them itself,
 * but before the node can be evicted. Returns 0 if the daemon is the only member, and so cannot be evicted. */
uint64_t hf_lease_timer_deadline_ms(void);

/* Maps the memory that the daemon shares with its reaper process (reaper.h). Call it before the reaper is forked. Sets
 * errno on failure. */
bool hf_lease_timer_prepare(int *fd); /* `*fd` holds that memory across upgrades; it is -1 at first */

/* Called in the reaper: waits until `fd` is readable, and meanwhile stops the ranks if the deadline passes. The values
 * of `groups` are the ids of the ranks' process groups. */
void hf_lease_timer_await(int fd, const struct hf_map *groups);

/* Passes the current deadline to the reaper. If the reaper has stopped the ranks and the lease has since been renewed,
 * sends them SIGCONT. */
void hf_lease_timer_tick(void);
