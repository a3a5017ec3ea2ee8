/* UCX as a fabric's provider. It reaches InfiniBand and RoCE. */
#pragma once

#include "libmpi/transport/fabric/provider.h"

extern const struct hf_provider hf_ucx_provider;
