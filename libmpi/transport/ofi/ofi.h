/* libfabric as a fabric's provider. It reaches EFA, Slingshot and Omni-Path, and InfiniBand too. */
#pragma once

#include "libmpi/transport/fabric/provider.h"

extern const struct hf_provider hf_ofi_provider;
