/* The interface by which a faster network takes over the stream to a peer, so that neither network's code includes the
 * other's. Every stream between nodes begins on the "base network", which is TCP. It may then move to the "upgrade",
 * which is UCX. */
#pragma once

#include "libmpi/transport/framing.h"

struct hf_base_network {
    /* Returns the state of the stream with `peer`, so that the upgrade can continue that stream. The state lives as
     * long as the peer. */
    struct hf_framing *(*framing)(struct hf_peer *peer);
    /* Tells the base network that the upgrade now does the sending to `peer`. The base network's connection stays open,
     * since the peer may still send on it. */
    void (*hand_over)(struct hf_peer *peer);
    /* Delivers the remaining data from a dead peer: first what came over the base network, then what came over the
     * upgrade. It calls hf_peer_drained when that is done, which may be in a later poll. */
    void (*drain)(struct hf_peer *peer, bool node_lost);
    /* Makes a thread that sleeps in an MPI wait wake up when `fd` is readable. Returns an MPI error code. */
    int (*wake_on)(int fd);
};

struct hf_network_upgrade {
    /* Starts to test whether the upgrade can reach `peer`. The base network calls this once it has connected to
     * `peer`. */
    void (*offer)(struct hf_peer *peer);
    /* Delivers what a dead peer sent over the upgrade. The base network calls it after delivering its own data. */
    void (*drain)(struct hf_peer *peer);
};
