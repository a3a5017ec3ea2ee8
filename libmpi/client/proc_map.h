/* Where each process runs. These may ask the daemon, which answers at once. */
#pragma once

#include "libmpi/base/state.h"

/* Whether the id names a process, live or dead, of this job or of a connected one. */
bool hf_proc_exists(uint32_t proc);

/* Equal for processes that can share memory, and so never for those of different jobs. 0 for an unknown process. */
uint64_t hf_node_of(uint32_t proc);

/* The index of the process's mailbox in this node's control block, or -1 if it is on another node or in another job. */
int hf_mailbox_of(uint32_t proc);
