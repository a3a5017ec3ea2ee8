/* Packets to other daemons. Links are dialled on first use, at all of a member's addresses at once; the one that
 * reaches the right daemon is remembered. */
#pragma once

#include "peer.pb-c.h"
#include "proto/base/util.h"

/* Callbacks for daemons that are not yet in the same view. */
struct hf_network_greeter {
    /* How a call ended: with the daemon that answered, which may be this one, or with NULL and an errno. */
    void (*answered)(const char *address, uint16_t port, const Hf__Member *daemon, int cause);
    void (*introduced)(const Hf__Member *from, const Hf__Introduction *introduction);
};

void hf_network_set_greeter(const struct hf_network_greeter *greeter);

/* Dials whichever daemon is there, unless such a call is under way. Packets may be sent to the one that answers. */
void hf_network_call(const char *address, uint16_t port);

/* Lets packets be sent to a daemon that is not a member of this one's view. */
void hf_network_meet(const Hf__Member *member);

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
