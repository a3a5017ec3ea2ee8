/* The calls of OpenSSL's libcrypto that connections need. Only a job of several nodes loads it. */
#pragma once

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include "proto/base/util.h"

enum { HF_DIGEST_BYTES = 32 };

/* clang-format off */
#define HF_CRYPTO_FUNCTIONS(X) \
    X(OPENSSL_init_crypto) X(CRYPTO_memcmp) X(HMAC) X(EVP_sha256) X(EVP_aes_128_gcm) X(EVP_CIPHER_CTX_new) \
    X(EVP_CIPHER_CTX_free) X(EVP_CIPHER_CTX_ctrl) X(EVP_CipherInit_ex) X(EVP_CipherUpdate) X(EVP_CipherFinal_ex)
/* clang-format on */

extern struct hf_crypto {
#define HF_CRYPTO_POINTER(name) __typeof__(name) *(name);
    HF_CRYPTO_FUNCTIONS(HF_CRYPTO_POINTER)
} hf_crypto __attribute__((visibility("hidden")));

int hf_crypto_load(void);

/* Computes HMAC-SHA-256. Any thread may call it. */
void hf_crypto_digest(const void *key, size_t key_bytes, const void *text, size_t size,
                      uint8_t digest[HF_DIGEST_BYTES]);
