/* Whether checkpoints fit in this node's memory, within its cgroup. The kernel grants more shared memory than it has,
 * and later kills some process, so the daemon checks for room, for all its jobs together, before anything is
 * written. */
#pragma once

#include "proto/base/util.h"
#include "proto/wire/archive.h"

/* hf_room_claim returns whether `bytes` more fit in memory, and if so counts them as used. Call hf_room_settle once
 * they are written or abandoned: the kernel's figure for free memory is then accurate, and they must no longer be
 * subtracted from it. */
bool hf_room_claim(uint64_t bytes);
void hf_room_settle(uint64_t bytes);

/* Counts memory that hf_room_claim granted as available again. */
void hf_room_give_back(uint64_t bytes);

void hf_room_serialize(struct hf_archive *archive);
