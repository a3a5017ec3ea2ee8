/* Where each process runs. These functions may send a request to the daemon, which answers at once. */
#pragma once

#include "libmpi/base/state.h"

/* Whether the id names a process, live or dead, of this job or of a connected one. */
bool hf_proc_exists(uint32_t proc);

/* An id of the process's node, or 0 for an unknown process. Two processes get the same id only if they can share
 * memory, so processes of different jobs never do. */
uint64_t hf_node_of(uint32_t proc);

/* The index of the process's mailbox in this node's control block, or -1 if it is on another node or in another job. */
int hf_mailbox_of(uint32_t proc);
