/* Waking a rank without trusting it. Its doorbell is an eventfd that the job's ranks share with the daemon, flags and
 * all, so they can make a write to it block. A daemon that has other jobs therefore rings under an alarm. */
#pragma once

#include "proto/layout/control_block.h"

/* Returns false if the doorbell was jammed. */
bool hf_doorbell_ring(struct hf_control_block *control_block, uint32_t mailbox, const int doorbells[HF_DOORBELLS],
                      bool surely);

/* After a round of rings. */
void hf_doorbells_rest(void);
