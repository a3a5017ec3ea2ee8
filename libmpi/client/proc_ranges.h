/* The messages behind proc_map.h. Only this folder may include this header. */
#pragma once

#include "rank.pb-c.h"

/* Keeps the message, and adds the ranges of later processes to it. */
void hf_proc_map_start(Hf__Welcome *message);

/* For a process of another job. NULL for one that the daemon does not know. */
const Hf__ProcRange *hf_connected_proc_range_of(uint32_t name);
