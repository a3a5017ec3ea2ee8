/* The transport between ranks on one node, over shared memory. */
#pragma once

#include "libmpi/transport/peer.h"

void hf_shm_start(void);

/* `mailbox` is the index of the peer's mailbox in this node's control block. */
void hf_shm_attach(struct hf_peer *peer, uint32_t mailbox);
