/* Tells a rank about its job when it connects, and later where newly launched processes run. */
#pragma once

#include "daemon/ranks/rank.h"
#include "rank.pb-c.h"

/* Lists the nodes and mailboxes of the processes from `first` up to `end`. The caller frees the message. */
Hf__ProcMap *hf_welcome_proc_map(const struct hf_job *job, uint32_t first, uint32_t end);

/* Sends a rank that has just connected the description of its job, and the control block's descriptors. `inquiries` is
 * the rank's end of the socket on which the daemon queries the rank's progress thread, or -1. That descriptor is passed
 * to the rank too, and then closed here. */
void hf_welcome_send(struct hf_rank *rank, int inquiries);

/* Sends the rank the nodes and mailboxes of the processes from id `first` on. `first` must be the first id of a world,
 * or else the job's next unused id, which gives an empty list. */
void hf_welcome_send_proc_map(struct hf_rank *rank, uint32_t first);
