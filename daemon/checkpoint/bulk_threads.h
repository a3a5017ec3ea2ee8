/* Helpers for the threads that send checkpoint images to other daemons, and for those that receive them. */
#pragma once

#include <pthread.h>

#include "daemon/net/tls.h"

/* A sender closes its connection after this long without work. */
enum { HF_BULK_IDLE_S = 60 };

/* hf_bulk_start_thread starts a transfer thread, and returns an errno or 0. hf_bulk_silence_limit_ms returns how long a
 * transfer may wait for a silent peer. Call both on the event loop. */
int hf_bulk_start_thread(void *(*run)(void *data), void *data);
int hf_bulk_silence_limit_ms(void);

/* Has the event loop call `callback`. Call it from a transfer thread. Callbacks run in the order of posting. */
void hf_bulk_post(void (*callback)(void *data), void *data);

/* Frees the TLS session, and closes its socket. Accepts NULL. */
void hf_bulk_close(SSL *ssl);
