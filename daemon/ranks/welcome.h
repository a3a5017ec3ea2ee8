/* What a rank is told of its job: when it connects, and when it meets a process that was launched later. */
#pragma once

#include "daemon/ranks/rank.h"
#include "rank.pb-c.h"

/* Lists the nodes and mailboxes of the processes from `first` up to `end`. The caller frees the message. */
Hf__ProcMap *hf_welcome_proc_map(const struct hf_job *job, uint32_t first, uint32_t end);

/* Sends the Welcome message. Takes ownership of `inquiries`, the rank's end of the inspector socket, or -1. */
void hf_welcome_send(struct hf_rank *rank, int inquiries);

/* Sends the rank the map of the processes from `first` on, which is a launch's first id or the job's `proc_count`. */
void hf_welcome_send_proc_map(struct hf_rank *rank, uint32_t first);
