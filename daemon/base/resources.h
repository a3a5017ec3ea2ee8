/* The daemon's own memory and descriptors.
 *
 * The protocols cannot handle a failed allocation, so the daemon keeps a reserve of memory, and frees some of it when
 * malloc fails. The daemon is then "short of memory" until the reserve is refilled: it refuses new work, and its limits
 * on jobs and clients shrink. Large allocations and new work first check hf_memory_can_take, so they never use the
 * reserve. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Sets up the memory reserve. Call it before libuv and OpenSSL are used. Returns false if there is too little memory
 * for a standing daemon. */
bool hf_resources_start(void);
void hf_resources_tick(void);

/* Starts libuv's thread pool now. libuv would start it on first use, and abort if ranks had used up RLIMIT_NPROC. */
void hf_resources_start_threads(void);

bool hf_memory_is_short(void);

/* Whether there is room, beside the reserve, for something of this size and the copies that the daemon makes of it. */
bool hf_memory_can_take(size_t bytes);

/* Returns the limit `when_ample`, or a fraction of it while the daemon is short of memory. */
size_t hf_memory_bound(size_t when_ample);

/* Limits on descriptors, in sixteenths of RLIMIT_NOFILE. A descriptor is allowed for a purpose only while the daemon's
 * total is below that purpose's limit. The last two sixteenths are for links to other daemons and for the state file.
 * Copies of ranks' TCP sockets (HF_FOR_CONNECTIONS) have the lowest limit: their number grows with the square of a
 * job's size, and the job can do without them. */
enum hf_share { HF_FOR_CONNECTIONS = 8, HF_FOR_JOBS = 12, HF_FOR_USERS = 13, HF_FOR_ADMINISTRATORS = 14 };

/* Whether the daemon may keep the new descriptor `fd` under the limit `share`. If not, sets errno to EMFILE. The kernel
 * hands out the lowest free number, so `fd` tells how many descriptors are open. */
bool hf_descriptor_fits(int fd, enum hf_share share);
size_t hf_descriptor_limit(void);
