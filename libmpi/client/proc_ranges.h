/* The protobuf side of proc_map.h. Only this folder may include this header. */
#pragma once

#include "rank.pb-c.h"

/* Keeps `message` as the process map, and appends the ranges of processes that start later to it. */
void hf_proc_map_start(Hf__Welcome *message);

/* The range that contains a process of another job, or NULL if the daemon does not know the process. */
const Hf__ProcRange *hf_connected_proc_range_of(uint32_t name);
