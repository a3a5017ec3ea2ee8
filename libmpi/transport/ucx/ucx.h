/* The transport between nodes over UCX, which reaches RDMA networks. */
#pragma once

#include "libmpi/transport/handover.h"

/* Starts UCX if the settings and the hardware call for it. Sets `*upgrade` only if UCX has started. */
int hf_ucx_start(const struct hf_base_network *base_network, const struct hf_network_upgrade **upgrade);
