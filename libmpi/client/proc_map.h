/* Which node each process of the job is on, and which mailbox it has there. */
#pragma once

#include "libmpi/base/state.h"

/* Asks the daemon about the processes that were launched since it was last asked, if there are any. */
void hf_proc_map_catch_up(void);

/* The range that holds the process, or NULL for an id that the job does not have. Another job's process is never on
 * this node, and only its `node` means anything. */
const Hf__ProcRange *hf_proc_range_of(uint32_t proc);
