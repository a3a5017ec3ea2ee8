/* The protobuf side of proc_map.h. Only this folder may include this header. */
#pragma once

#include "rank.pb-c.h"

/* Starts the map of where processes run from the ranges in `message`. Keeps the message, and later appends the ranges
 * of new processes to it. */
void hf_proc_map_start(Hf__Welcome *message);

/* The range of processes that contains `name`, the full name of a process in another job. NULL if the daemon does not
 * know that process. */
const Hf__ProcRange *hf_connected_proc_range_of(uint32_t name);
