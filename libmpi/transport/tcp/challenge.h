/* The start of a TCP connection, in which each side proves that it has the secret of the listener's job:
 *
 *     caller    greeting: who calls whom, a random number, and a proof
 *     listener  challenge: another random number, and a proof
 *     caller    response: a proof
 *     listener  welcome: one byte
 *
 * A proof is a keyed digest of all that came before, so the secret is never sent and a recording is of no use. The
 * caller sends no data before the welcome. If the connection fails until then, it can simply dial again. */
#pragma once

#include "libmpi/transport/tcp/cipher.h"
#include "proto/layout/control_block.h"

struct hf_challenge {
    enum { HF_AWAITS_GREETING, HF_AWAITS_CHALLENGE, HF_AWAITS_RESPONSE, HF_AWAITS_WELCOME } stage;
    uint8_t secret[HF_SECRET_BYTES];
    size_t got;
    /* The messages, in their order. */
    struct hf_transcript {
        uint32_t from, to; /* full names, which combine a process id with its job's number */
        struct hf_turn {
            uint32_t encrypts;
            uint8_t random[16], proof[HF_DIGEST_BYTES];
        } greeting, challenge;
        uint8_t response[HF_DIGEST_BYTES], welcome[4];
    } said;
};

enum hf_challenge_result { HF_CHALLENGE_PENDING, HF_CHALLENGE_PASSED, HF_CHALLENGE_FAILED };

/* Begins as the caller, by sending the greeting. Returns false and sets errno if that fails. */
bool hf_challenge_greet(struct hf_challenge *challenge, int fd, uint32_t from, uint32_t to, const uint8_t *secret);

/* Begins as the listener. */
void hf_challenge_expect(struct hf_challenge *challenge, const uint8_t *secret);

/* Reads what has come, and answers it. `own_name` matters to the listener only. A failure sets errno. */
enum hf_challenge_result hf_challenge_continue(struct hf_challenge *challenge, int fd, uint32_t own_name);

/* Returns the cipher for a connection that has passed, or NULL if neither side's job asks for one. */
struct hf_cipher *hf_challenge_cipher(const struct hf_challenge *challenge);
