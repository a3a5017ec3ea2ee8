/* Whether checkpoints fit in this node's memory, within its cgroup. The kernel grants more shared memory than it has,
 * and later kills some process, so the daemon checks for room, for all its jobs together, before anything is
 * written. */
#pragma once

#include "proto/base/util.h"

/* Returns whether `bytes` more fit. If so they count as used, until hf_room_settle says that they have been written. */
bool hf_room_claim(uint64_t bytes);
void hf_room_settle(uint64_t bytes);

/* Call when memory that hf_room_claim granted is no longer needed. */
void hf_room_give_back(uint64_t bytes);
