#include "libmpi/transport/tcp/cipher.h"

#include <stdlib.h>
#include <string.h>

/* GCM is safe for a few hundred gigabytes under one key. */
enum { RECORDS_PER_KEY = 512 * 1024, OVERHEAD = HF_RECORD_HEAD_BYTES + HF_RECORD_TAG_BYTES };

struct hf_cipher *hf_cipher_new(const uint8_t *sealing_key, const uint8_t *opening_key)
{
    struct hf_cipher *cipher = hf_allocate(sizeof *cipher);
    memcpy(cipher->sealing.key, sealing_key, HF_DIGEST_BYTES);
    memcpy(cipher->opening.key, opening_key, HF_DIGEST_BYTES);
    cipher->sealing.context = hf_crypto.EVP_CIPHER_CTX_new();
    cipher->opening.context = hf_crypto.EVP_CIPHER_CTX_new();
    return cipher;
}

void hf_cipher_free(struct hf_cipher *cipher)
{
    if (!cipher)
        return;
    hf_crypto.EVP_CIPHER_CTX_free(cipher->sealing.context);
    hf_crypto.EVP_CIPHER_CTX_free(cipher->opening.context);
    hf_buffer_clear(&cipher->unsent);
    hf_buffer_clear(&cipher->arrived);
    free(cipher);
}

static bool begin_record(struct hf_direction_key *direction, bool seals)
{
    uint8_t nonce[12] = {0}, key[HF_DIGEST_BYTES];
    bool has_new_key = direction->records % RECORDS_PER_KEY == 0;
    memcpy(nonce, &direction->records, sizeof direction->records);
    direction->records++;
    if (has_new_key)
        hf_digest(direction->key, sizeof direction->key, nonce, sizeof nonce, key);
    return direction->context &&
           hf_crypto.EVP_CipherInit_ex(direction->context, has_new_key ? hf_crypto.EVP_aes_128_gcm() : NULL, NULL,
                                       has_new_key ? key : NULL, nonce, seals) > 0;
}

size_t hf_cipher_seal(struct hf_cipher *cipher, const struct iovec *vectors, size_t size, uint8_t *record)
{
    EVP_CIPHER_CTX *context = cipher->sealing.context;
    uint8_t *at = mempcpy(record, (uint32_t[]){(uint32_t)size, ~(uint32_t)size}, HF_RECORD_HEAD_BYTES),
            *end = at + size;
    bool good = begin_record(&cipher->sealing, true);
    int step = 0;
    for (; good && at < end; at += step, vectors++)
        good = hf_crypto.EVP_CipherUpdate(context, at, &step, vectors->iov_base,
                                          (int)HF_MIN(vectors->iov_len, (size_t)(end - at))) > 0;
    good = good && hf_crypto.EVP_CipherFinal_ex(context, end, &step) > 0 &&
           hf_crypto.EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_GET_TAG, HF_RECORD_TAG_BYTES, end) > 0;
    return good ? size + OVERHEAD : 0;
}

size_t hf_cipher_record_bytes(const uint8_t head[HF_RECORD_HEAD_BYTES])
{
    /* Without the complement, a changed length could leave the reader waiting for bytes that never come. */
    uint32_t lengths[2];
    memcpy(lengths, head, sizeof lengths);
    return lengths[0] == ~lengths[1] && lengths[0] <= HF_RECORD_DATA_BYTES ? lengths[0] + OVERHEAD : 0;
}

bool hf_cipher_open(struct hf_cipher *cipher, uint8_t *record, size_t size)
{
    EVP_CIPHER_CTX *context = cipher->opening.context;
    uint8_t *data = record + HF_RECORD_HEAD_BYTES, *tag = record + size - HF_RECORD_TAG_BYTES;
    int done;
    return begin_record(&cipher->opening, false) &&
           hf_crypto.EVP_CipherUpdate(context, data, &done, data, (int)(tag - data)) > 0 &&
           hf_crypto.EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_GCM_SET_TAG, HF_RECORD_TAG_BYTES, tag) > 0 &&
           hf_crypto.EVP_CipherFinal_ex(context, tag, &done) > 0;
}
