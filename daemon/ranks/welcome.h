/* Tells a rank about its job when it connects, and later where newly launched processes run. */
#pragma once

#include "daemon/ranks/rank.h"
#include "rank.pb-c.h"

/* Lists the nodes and mailboxes of the processes from `first` up to `end`. The caller frees the message. */
Hf__ProcMap *hf_welcome_proc_map(const struct hf_job *job, uint32_t first, uint32_t end);

/* Sends the Welcome message. `inquiries` is the rank's end of the socket on which the daemon queries its progress
 * thread, or -1. This function passes it to the rank and closes it. */
void hf_welcome_send(struct hf_rank *rank, int inquiries);

/* Sends the rank the nodes and mailboxes of the processes from id `first` on. `first` is the first id of a launch, or
 * the job's `proc_count`. */
void hf_welcome_send_proc_map(struct hf_rank *rank, uint32_t first);
