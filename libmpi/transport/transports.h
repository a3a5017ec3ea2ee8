/* The transports behind peer.h. */
#pragma once

#include "libmpi/transport/peer.h"

extern const struct hf_transport hf_self_transport;

void hf_shm_start(void);
void hf_shm_attach(struct hf_peer *peer, uint32_t seat);

int hf_tcp_start(uint16_t *port);
void hf_tcp_attach(struct hf_peer *peer);
