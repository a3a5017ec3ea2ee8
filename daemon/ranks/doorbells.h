/* Waking a rank without trusting it. Its doorbell is an eventfd that the job's ranks share with the daemon, so they can
 * make a write to it block. A standing daemon, which has other jobs, has SIGALRM interrupt such a write. */
#pragma once

#include "proto/layout/control_block.h"

/* Wakes the mailbox's rank. Returns false if the write to its doorbell blocked. */
bool hf_doorbell_ring(struct hf_control_block *control_block, uint32_t mailbox, const int doorbells[HF_DOORBELLS],
                      bool surely);

/* Call after a batch of hf_doorbell_ring calls, to turn the alarm off. */
void hf_doorbells_rest(void);
