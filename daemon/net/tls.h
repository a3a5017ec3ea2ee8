/* TLS 1.3 with the cluster's pre-shared key, and no certificates. */
#pragma once

#include <openssl/ssl.h>
#include <stdbool.h>

#include "proto/layout/key.h"

bool hf_tls_start(const uint8_t key[HF_KEY_BYTES]);

/* Makes a TLS session on `fd`, as the client if `dialled`. Returns NULL when memory has run out. */
SSL *hf_tls_open(int fd, bool dialled);

/* While the key changes, this daemon dials with `used`, and accepts both. With `may_swap` it does not know which one
 * the others have, and dials with the other after each call of hf_tls_note_refusal. */
void hf_tls_set_keys(const uint8_t used[HF_KEY_BYTES], const uint8_t accepted[HF_KEY_BYTES], bool may_swap);
void hf_tls_note_refusal(const SSL *ssl);
