/* Stops the ranks when the lease has run out and the daemon has not paused them, because it is stopped or frozen. The
 * kernel stops a rank that has initialized MPI (libmpi/client/lease_timer.h). The reaper stops every descendant. */
#pragma once

#include "proto/base/map.h"

/* When ranks must have stopped: after the daemon would pause them, and before it can be evicted. 0 for never. */
uint64_t hf_lease_timer_deadline_ms(void);

/* Before the reaper is forked. Fails with errno. */
bool hf_lease_timer_prepare(void);

/* For the reaper: returns when `fd` is readable. The values of `groups` are the ids of process groups. */
void hf_lease_timer_await(int fd, const struct hf_map *groups);

/* Passes the deadline to the reaper, and continues the ranks that it has stopped if the lease has been renewed. */
void hf_lease_timer_tick(void);
