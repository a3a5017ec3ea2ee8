/* The port on which a daemon takes other daemons' files. A connection stays on the loop, where it costs next to
 * nothing, until its first TLS message has shown the cluster's key. */
#pragma once

#include "daemon/net/tls.h"

/* `admit` takes over the socket and its session, whose handshake is not finished. Fails with errno. */
bool hf_bulk_port_open(uint16_t *port, void (*admit)(int socket, SSL *ssl));

/* While it is paused, new connections wait in the listener's backlog. */
void hf_bulk_port_pause(bool paused);
