/* Waking a rank by writing to its doorbell, an eventfd. The job's ranks share the eventfd, so a faulty one can make
 * that write block. A standing daemon must keep serving other jobs, so it interrupts such a write with SIGALRM. */
#pragma once

#include "proto/layout/control_block.h"

/* Wakes the mailbox's rank. Returns false if the write to its doorbell blocked. */
bool hf_doorbell_ring(struct hf_control_block *control_block, uint32_t mailbox, const int doorbells[HF_DOORBELLS],
                      bool surely);

/* Call after a batch of hf_doorbell_ring calls, to turn the alarm off. */
void hf_doorbells_rest(void);
