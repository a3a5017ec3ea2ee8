/* The transport between nodes, over TCP. */
#pragma once

#include "libmpi/transport/handover.h"

extern const struct hf_base_network hf_tcp_network;

/* Sets `*port` to where this process listens. */
int hf_tcp_start(uint16_t *port);

/* Offers every later connection to `upgrade`, unless that is NULL. */
void hf_tcp_upgrade_to(const struct hf_network_upgrade *upgrade);

void hf_tcp_attach(struct hf_peer *peer);
