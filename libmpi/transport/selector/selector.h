/* Chooses the transport for each peer. Only this folder knows all the transports. */
#pragma once

#include <stdint.h>

/* Starts the transports that the job can need. Sets `*port` to where this process listens, or 0. */
int hf_transports_start(uint16_t *port);
