/* Sends packets to other daemons. A link is opened on first use, by connecting to all of a member's addresses at once.
 * The address that reaches the right daemon is remembered. */
#pragma once

#include "peer.pb-c.h"
#include "proto/base/util.h"
#include "proto/wire/archive.h"

/* Callbacks for first contact with daemons that are not yet in this daemon's view. */
struct hf_network_greeter {
    /* Reports the result of hf_network_call. `daemon` is the one that answered, which may be this daemon itself. On
     * failure `daemon` is NULL, and `cause` is an errno. */
    void (*answered)(const char *address, uint16_t port, const Hf__Member *daemon, int cause);
    void (*introduced)(const Hf__Member *from, const Hf__Introduction *introduction);
};

void hf_network_set_greeter(const struct hf_network_greeter *greeter);

/* Connects to whichever daemon is at the address, unless a connection is already under way. The greeter's `answered`
 * callback reports the result, after which packets may be sent to that daemon. */
void hf_network_call(const char *address, uint16_t port);

/* Lets packets be sent to a daemon that is not a member of this one's view. */
void hf_network_meet(const Hf__Member *member);

/* Listens on `address`, and sets the port of `hf_daemon.self`. On failure, returns false and sets errno. */
bool hf_network_start(const char *address);

/* Queues a packet for hf_network_flush. Any packet may be lost. `repeat` marks a retransmission, which is dropped if
 * earlier packets to that daemon are still queued. */
void hf_network_transmit(uint64_t to, const Hf__Packet *packet, bool repeat);
void hf_network_flush(void);

void hf_network_tick(void);

/* The address at which a node has been reached, or NULL. */
const char *hf_network_address_of(uint64_t node);

/* Returns an error message about a daemon that cannot be reached, or NULL if there is none. The caller frees it. */
char *hf_network_trouble(void);

/* The port stays open across an upgrade, so that no peer takes the daemon for dead. The links are made anew. Load it
 * after the cluster. */
void hf_network_serialize(struct hf_archive *archive);
