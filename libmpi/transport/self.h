/* Frames from this process to itself, delivered as they are sent. */
#pragma once

#include "libmpi/transport/peer.h"

extern const struct hf_transport hf_self_transport;
