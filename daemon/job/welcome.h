/* What a rank is told of its job: when it connects, and when it meets a process that was launched later. */
#pragma once

#include "daemon/job/rank.h"

/* Takes over `inquiries`, a socket for the rank or -1. */
void hf_welcome_send(struct hf_rank *rank, int inquiries);

/* `first` is the first id of a launch, or the job's count. */
void hf_welcome_send_seating(struct hf_rank *rank, uint32_t first);
