/* The libraries that connections need. A job of several nodes loads Nettle for its keyed digests, and only one that
 * encrypts loads OpenSSL, which takes ten times as long. */
#pragma once

#include <openssl/evp.h>

#include "proto/base/util.h"

enum { HF_DIGEST_BYTES = 32 };

/* clang-format off */
#define HF_CRYPTO_FUNCTIONS(X) \
    X(OPENSSL_init_crypto) X(EVP_aes_128_gcm) X(EVP_CIPHER_CTX_new) X(EVP_CIPHER_CTX_free) X(EVP_CIPHER_CTX_ctrl) \
    X(EVP_CipherInit_ex) X(EVP_CipherUpdate) X(EVP_CipherFinal_ex)
/* clang-format on */

extern struct hf_crypto {
#define HF_CRYPTO_POINTER(name) __typeof__(name) *(name);
    HF_CRYPTO_FUNCTIONS(HF_CRYPTO_POINTER)
} hf_crypto __attribute__((visibility("hidden")));

int hf_digests_load(void);
int hf_crypto_load(void);

/* These compute HMAC-SHA-256, and compare two digests in constant time. Any thread may call them. */
void hf_digest(const void *key, size_t key_bytes, const void *text, size_t size, uint8_t digest[HF_DIGEST_BYTES]);
bool hf_digests_equal(const void *one, const void *other);
