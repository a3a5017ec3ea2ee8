/* Where each process runs. These functions may send a request to the daemon, which answers at once. */
#pragma once

#include "libmpi/base/state.h"

/* Whether the id names a process, live or dead, of this job or of a connected one. */
bool hf_proc_exists(uint32_t proc);

/* Returns an id for the node of `proc`, or 0 if `proc` is unknown. Two processes get the same id only if they can share
 * memory, so processes of different jobs get different ids even on one host. */
uint64_t hf_node_of(uint32_t proc);

/* Returns the index of `proc`'s mailbox in the control block, or -1 if `proc` is on another node or in another job. */
int hf_mailbox_of(uint32_t proc);
