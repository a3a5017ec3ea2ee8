/* Encrypts a connection in records, with AES-128-GCM and a key for each direction. A record is its length, the length's
 * complement, the encrypted bytes and a tag. Its nonce is its number, so none can be changed, dropped or repeated. */
#pragma once

#include <sys/uio.h>

#include "libmpi/transport/tcp/crypto.h"
#include "proto/base/buffer.h"

enum {
    HF_RECORD_DATA_BYTES = 128 * HF_KIB,
    HF_RECORD_HEAD_BYTES = 8,
    HF_RECORD_TAG_BYTES = 16,
    HF_LONGEST_RECORD = HF_RECORD_HEAD_BYTES + HF_RECORD_DATA_BYTES + HF_RECORD_TAG_BYTES,
};

struct hf_cipher {
    struct hf_direction_key {
        EVP_CIPHER_CTX *context;
        uint8_t key[HF_DIGEST_BYTES];
        uint64_t records;
    } sealing, opening;
    /* For wire.c: the rest of the record that is being sent, how much of the stream that holds, and the start of the
     * one that is arriving. */
    struct hf_buffer unsent, arrived;
    size_t unsent_stream_bytes;
};

struct hf_cipher *hf_cipher_new(const uint8_t *sealing_key, const uint8_t *opening_key);
void hf_cipher_free(struct hf_cipher *cipher); /* which may be NULL */

/* Makes a record of the first `size` bytes of `vectors`. Returns its length, or 0 if OpenSSL fails. */
size_t hf_cipher_seal(struct hf_cipher *cipher, const struct iovec *vectors, size_t size, uint8_t *record);

/* Returns the length of the record that begins with `head`, or 0 if that is damaged. */
size_t hf_cipher_record_bytes(const uint8_t head[HF_RECORD_HEAD_BYTES]);

/* Decrypts a whole record in place. Returns false if it is not what the peer sent. */
bool hf_cipher_open(struct hf_cipher *cipher, uint8_t *record, size_t size);
