/* The transport between nodes over a fabric: UCX or libfabric. See "Fabrics" in docs/architecture.md. */
#pragma once

#include "libmpi/transport/fabric/provider.h"
#include "libmpi/transport/handover.h"

extern const struct hf_network_upgrade hf_fabric_upgrade;

/* Prepares to tell peers that this process has no fabric. In a restored process, it also forgets the old peers. */
void hf_fabric_prepare(const struct hf_base_network *base);

/* Starts the provider, and sets `*description` to what it has chosen. `has_card` says that the network card serves puts
 * and gets by itself. */
int hf_fabric_start(const struct hf_provider *provider, bool has_card, const char **description);

/* Leaves the fabric, and frees all that its library holds in the kernel, so that a snapshot can be taken. The streams
 * go on over TCP, and move to the fabric again by themselves. */
void hf_fabric_detach(void);

/* Tells the user, once for the job, that TCP is used because of `cause`. If HOLDFAST_NETWORK has named a fabric, it
 * ends the job instead. */
void hf_network_fall_back(const char *cause);
