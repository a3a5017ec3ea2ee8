/* The transport between nodes over UCX, which reaches RDMA networks. */
#pragma once

#include "libmpi/transport/handover.h"

/* Starts UCX if HOLDFAST_NETWORK asks for it, or is "auto" on a node with an RDMA device. If UCX starts, sets
 * `*upgrade` to the callbacks by which it takes over traffic from `base_network` (TCP). */
int hf_ucx_start(const struct hf_base_network *base_network, const struct hf_network_upgrade **upgrade);
