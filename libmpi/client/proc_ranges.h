/* Functions that track which node each process runs on. These need protobuf types, so only this folder may include this
 * header. The lookups for the rest of the library are in proc_map.h. */
#pragma once

#include "rank.pb-c.h"

/* Initialises the map of where processes run, from the ranges of process ids in `message`. Keeps the message, and later
 * appends the ranges of new processes to it. */
void hf_proc_map_start(Hf__Welcome *message);

/* Finds where a process of another job runs, given its full name (job number and process id). Returns the range of
 * consecutive processes that contains it, or NULL if the daemon does not know that process. */
const Hf__ProcRange *hf_connected_proc_range_of(uint32_t name);
