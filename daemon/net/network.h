/* Packets to other daemons. Links are dialled on first use, at all of a member's addresses at once; the one that
 * reaches the right daemon is remembered. */
#pragma once

#include "peer.pb-c.h"
#include "proto/util.h"

/* Listens on `address`, and sets the port of `hf_daemon.self`. Fails with errno. */
bool hf_network_start(const char *address);

/* Queues a packet, which may be lost. hf_network_flush sends it. */
void hf_network_transmit(uint64_t to, const Hf__Packet *packet, bool repeat);
void hf_network_flush(void);

void hf_network_tick(void);

/* The address at which a node has been reached, or NULL. */
const char *hf_network_address_of(uint64_t node);

/* Describes a member that cannot be dialled, or returns NULL. The caller frees the text. */
char *hf_network_trouble(void);
