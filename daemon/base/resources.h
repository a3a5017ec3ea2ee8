/* The daemon's own memory and descriptors.
 *
 * The protocols cannot fail halfway, so their allocations draw on a reserve when the heap refuses. The daemon is then
 * short of memory until it has the reserve back: it takes on nothing new, and its bounds on jobs and clients shrink.
 * Whatever is large, or starts new work, asks first and is refused, so it never touches the reserve. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Call before libuv and OpenSSL are used. Fails if there is too little memory for a standing daemon. */
bool hf_resources_start(void);
void hf_resources_tick(void);

/* libuv starts its threads on first use and aborts if it cannot, as once ranks have used up the limit on processes. */
void hf_resources_start_threads(void);

bool hf_memory_is_short(void);

/* Whether there is room, beside the reserve, for something of this size and the copies that the daemon makes of it. */
bool hf_memory_can_take(size_t bytes);

/* The bound that holds now. */
size_t hf_memory_bound(size_t when_ample);

/* Each kind of use stays below its own share of the descriptors, in sixteenths. The rest is for links to other daemons
 * and for the state file. Copies of ranks' connections get least: they grow with the square of a job, which can do
 * without them. */
enum hf_share { HF_FOR_CONNECTIONS = 8, HF_FOR_JOBS = 12, HF_FOR_USERS = 13, HF_FOR_ADMINISTRATORS = 14 };

/* The kernel hands out the lowest free number, so a new descriptor's number tells how many are open. Sets errno. */
bool hf_descriptor_fits(int fd, enum hf_share share);
size_t hf_descriptor_limit(void);
