/* Chooses the transport for each peer. Only this folder knows all the transports. */
#pragma once

#include <stdint.h>

/* Starts the transports that the job may need. Sets `*port` to this process's TCP port, or 0 if it has none. */
int hf_transports_start(uint16_t *port);
