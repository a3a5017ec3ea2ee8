/* The transport between ranks on one node, over shared memory. */
#pragma once

#include "libmpi/transport/peer.h"

void hf_shm_start(void);

/* Makes shared memory the transport to `peer`. `mailbox` is the index of its mailbox in this node's control block. */
void hf_shm_attach(struct hf_peer *peer, uint32_t mailbox);
