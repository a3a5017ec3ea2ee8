/* What the threads that send and receive images share. */
#pragma once

#include <pthread.h>

#include "daemon/net/tls.h"

/* A sender closes its connection after this long without work. */
enum { HF_BULK_IDLE_S = 60 };

/* These two are called on the loop. hf_bulk_start_thread returns an errno, or 0. */
int hf_bulk_start_thread(void *(*run)(void *data), void *data);
int hf_bulk_silence_limit_ms(void);

/* Called from a transfer thread, to have the event loop call `callback`. Callbacks run in the order of posting. */
void hf_bulk_post(void (*callback)(void *data), void *data);

/* Frees the session, and closes its socket. Accepts NULL. */
void hf_bulk_close(SSL *ssl);
