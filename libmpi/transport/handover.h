/* How a faster network takes a stream over from the one that it began on, without either knowing the other. Every
 * stream between nodes begins on TCP, the base network, and UCX may then become its upgrade. */
#pragma once

#include "libmpi/transport/framing.h"

struct hf_base_network {
    /* Returns the state of the stream with `peer`, from which the upgrade continues. It lasts as long as the peer. */
    struct hf_framing *(*framing)(struct hf_peer *peer);
    /* From now on the upgrade sends to that peer. The connection stays open, since the peer may still send on it. */
    void (*hand_over)(struct hf_peer *peer);
    /* Delivers what a dead peer sent, like hf_transport's `drain`. It also calls the upgrade's `drain`. */
    void (*drain)(struct hf_peer *peer, bool node_lost);
    /* Makes a sleeping wait wake when the descriptor is readable. Returns an MPI error code. */
    int (*wake_on)(int fd);
};

struct hf_network_upgrade {
    /* Called for each connection that is established. Begins to find out whether the upgrade reaches that peer. */
    void (*offer)(struct hf_peer *peer);
    /* Delivers what has come from a dead peer, after the base network has delivered its share. */
    void (*drain)(struct hf_peer *peer);
};
