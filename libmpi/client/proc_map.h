/* Where each process runs. These may ask the daemon, which answers at once. */
#pragma once

#include "libmpi/base/state.h"

/* Whether the id names a process, live or dead, of this job or of a connected one. */
bool hf_proc_exists(uint32_t proc);

/* An id of the process's node, or 0 for an unknown process. Ids are equal only for processes that can share memory, so
 * never across jobs. */
uint64_t hf_node_of(uint32_t proc);

/* The index of the process's mailbox in this node's control block, or -1 if it is on another node or in another job. */
int hf_mailbox_of(uint32_t proc);
