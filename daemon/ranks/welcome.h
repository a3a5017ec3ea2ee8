/* What a rank is told of its job: when it connects, and when it meets a process that was launched later. */
#pragma once

#include "daemon/ranks/rank.h"
#include "rank.pb-c.h"

/* Takes over `inquiries`, a socket for the rank or -1. */
/* Of the processes from `first` up to `end`. The caller frees the message. */
Hf__ProcMap *hf_welcome_proc_map(const struct hf_job *job, uint32_t first, uint32_t end);

void hf_welcome_send(struct hf_rank *rank, int inquiries);

/* `first` is the first id of a launch, or the job's count. */
void hf_welcome_send_proc_map(struct hf_rank *rank, uint32_t first);
