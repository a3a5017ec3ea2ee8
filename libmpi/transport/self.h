/* The transport from this process to itself. It delivers each frame at once, during the send. */
#pragma once

#include "libmpi/transport/peer.h"

extern const struct hf_transport hf_self_transport;
