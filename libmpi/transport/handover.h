/* The interface by which a fabric (UCX or libfabric) takes over the stream to a peer and gives it back, so that neither
 * its code nor TCP's includes the other's. Every stream between nodes begins on the "base network", which is TCP. */
#pragma once

#include "libmpi/transport/framing.h"

struct hf_base_network {
    const struct hf_transport *transport;
    /* Returns the state of the base network's stream with `peer`, which lives as long as the peer. */
    struct hf_framing *(*framing)(struct hf_peer *peer);
    /* Tells the base network that the fabric has begun, or has ceased, to do the sending to `peer`. */
    void (*hand_over)(struct hf_peer *peer, bool is_on_fabric);
    /* Closes the connections to `peer`, once both directions are on the fabric. A later send dials again. */
    void (*hang_up)(struct hf_peer *peer);
    /* Makes a thread that sleeps in an MPI wait wake up when `fd` is readable. Returns an MPI error code. */
    int (*wake_on)(int fd);
};

struct hf_network_upgrade {
    /* Starts to move the stream to the fabric. The base network calls this whenever it has connected to `peer`. */
    void (*offer)(struct hf_peer *peer);
    /* Delivers what a dead peer sent over the fabric. The base network calls it after delivering its own data. */
    void (*drain)(struct hf_peer *peer);
    /* Waits until it is known which network reaches the peer, and the peer has all that was sent over the fabric. */
    void (*flush)(struct hf_peer *peer);
};
