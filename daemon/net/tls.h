/* TLS 1.3 with the cluster's pre-shared key, and no certificates. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

#include "proto/layout/key.h"

bool hf_tls_start(const uint8_t key[HF_KEY_BYTES]);

/* Makes a TLS session on `fd`, as the client if `dialled`. Returns NULL when memory has run out. */
SSL *hf_tls_open(int fd, bool dialled);
