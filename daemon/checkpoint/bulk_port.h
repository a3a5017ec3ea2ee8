/* The port on which a daemon receives other daemons' images. A connection is polled on the event loop, and gets no
 * thread until its first TLS message has proved that the peer has the cluster's key. */
#pragma once

#include "daemon/net/tls.h"
#include "proto/wire/archive.h"

/* Starts listening, and calls `admit` with each authenticated TLS session. `admit` takes ownership of the session and
 * its socket, and must finish the handshake. On failure, returns false and sets errno. */
bool hf_bulk_port_open(uint16_t *port, void (*admit)(SSL *ssl));

/* Stops or resumes accepting connections. During a pause, new ones wait in the listener's backlog. */
void hf_bulk_port_pause(bool paused);

void hf_bulk_port_serialize(struct hf_archive *archive, void (*admit)(SSL *ssl));
