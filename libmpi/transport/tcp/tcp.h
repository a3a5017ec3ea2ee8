/* The transport between nodes, over TCP. */
#pragma once

#include "libmpi/transport/handover.h"

extern const struct hf_base_network hf_tcp_network;

/* Starts the TCP transport, and sets `*port` to the port on which this process listens. */
int hf_tcp_start(uint16_t *port);

/* Names a faster network, `upgrade`, that will try to take over the traffic of each connection made from now on. With
 * NULL, all traffic stays on TCP. */
void hf_tcp_upgrade_to(const struct hf_network_upgrade *upgrade);

void hf_tcp_attach(struct hf_peer *peer);
