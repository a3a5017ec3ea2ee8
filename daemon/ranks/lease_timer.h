/* Stops the ranks when the lease runs out while the daemon is stopped or frozen, and so cannot pause them itself. The
 * kernel stops a rank that has initialized MPI (libmpi/client/lease_timer.h). The reaper stops every descendant. */
#pragma once

#include "proto/base/map.h"

/* The time by which ranks must be stopped: after the daemon would pause them, and before it can be evicted. Returns 0
 * if the daemon cannot be evicted. */
uint64_t hf_lease_timer_deadline_ms(void);

/* Maps the memory that the daemon shares with its reaper process (reaper.h). Call it before the reaper is forked. Sets
 * errno on failure. */
bool hf_lease_timer_prepare(void);

/* Called in the reaper: waits until `fd` is readable, and meanwhile stops the ranks if the deadline passes. The values
 * of `groups` are the ids of the ranks' process groups. */
void hf_lease_timer_await(int fd, const struct hf_map *groups);

/* Passes the deadline to the reaper, and continues the ranks that it has stopped if the lease has been renewed. */
void hf_lease_timer_tick(void);
