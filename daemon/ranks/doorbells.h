/* Wakes a rank by writing to its doorbell, an eventfd. The job's ranks share the eventfd, so a faulty rank can make
 * that write block. A standing daemon must keep serving other jobs, so it interrupts such a write with SIGALRM. */
#pragma once

#include "proto/layout/control_block.h"

/* Wakes the mailbox's rank; with `surely`, even if it seems to be awake. Returns false if the write to its doorbell
 * blocked. */
bool hf_doorbell_ring(struct hf_control_block *control_block, uint32_t mailbox, const int doorbells[HF_DOORBELLS],
                      bool surely);

/* Stops the SIGALRM timer that hf_doorbell_ring starts. Call after each batch of calls to that function. */
void hf_doorbells_rest(void);
