#include "libmpi/transport/tcp/challenge.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "libmpi/base/error.h"
#include "libmpi/base/state.h"
#include "libmpi/client/daemon.h"

#define AT(field) offsetof(struct hf_transcript, field)

/* For each stage: where the awaited message lies in the transcript. All but the welcome end with their proof. */
static const struct {
    size_t start, end;
} messages[] = {
    {0, AT(challenge)}, {AT(challenge), AT(response)}, {AT(response), AT(welcome)}, {AT(welcome), AT(welcome) + 1}};

/* Each proof and key digests a different length of the transcript, so none can stand for another. */
static void digest(const struct hf_challenge *challenge, size_t size, uint8_t result[HF_DIGEST_BYTES])
{
    hf_digest(challenge->secret, sizeof challenge->secret, &challenge->said, size, result);
}

/* A new socket has room for these few bytes. */
static bool say(struct hf_challenge *challenge, int fd, int message)
{
    char *said = (char *)&challenge->said;
    size_t start = messages[message].start, end = messages[message].end;
    if (message <= HF_AWAITS_CHALLENGE) {
        struct hf_turn *turn = message == HF_AWAITS_GREETING ? &challenge->said.greeting : &challenge->said.challenge;
        turn->encrypts = hf_state.welcome->encrypts;
        hf_random_bytes(turn->random, sizeof turn->random);
    }
    if (message != HF_AWAITS_WELCOME)
        digest(challenge, end - HF_DIGEST_BYTES, (uint8_t *)said + end - HF_DIGEST_BYTES);
    return send(fd, said + start, end - start, MSG_NOSIGNAL) == (ssize_t)(end - start);
}

void hf_challenge_expect(struct hf_challenge *challenge, const uint8_t *secret)
{
    *challenge = (struct hf_challenge){.stage = HF_AWAITS_GREETING};
    memcpy(challenge->secret, secret, sizeof challenge->secret);
}

bool hf_challenge_greet(struct hf_challenge *challenge, int fd, uint32_t from, uint32_t to, const uint8_t *secret)
{
    hf_challenge_expect(challenge, secret);
    challenge->stage = HF_AWAITS_CHALLENGE;
    challenge->said.from = from;
    challenge->said.to = to;
    return say(challenge, fd, HF_AWAITS_GREETING);
}

static bool is_proven(const struct hf_challenge *challenge, size_t end)
{
    uint8_t expected[HF_DIGEST_BYTES];
    digest(challenge, end - sizeof expected, expected);
    return hf_digests_equal(expected, (const char *)&challenge->said + end - sizeof expected);
}

enum hf_challenge_result hf_challenge_continue(struct hf_challenge *challenge, int fd, uint32_t own_name)
{
    int stage = challenge->stage;
    size_t at = messages[stage].start + challenge->got, end = messages[stage].end;
    ssize_t got = recv(fd, (char *)&challenge->said + at, end - at, 0);
    if (got <= 0) {
        errno = got ? errno : ECONNRESET;
        return errno == EAGAIN ? HF_CHALLENGE_PENDING : HF_CHALLENGE_FAILED;
    }
    challenge->got += (size_t)got;
    if (at + (size_t)got < end)
        return HF_CHALLENGE_PENDING;
    if (stage == HF_AWAITS_WELCOME)
        return HF_CHALLENGE_PASSED;
    errno = EKEYREJECTED;
    if ((stage == HF_AWAITS_GREETING && challenge->said.to != own_name) || !is_proven(challenge, end) ||
        !say(challenge, fd, stage + 1))
        return HF_CHALLENGE_FAILED;
    if (stage == HF_AWAITS_RESPONSE)
        return HF_CHALLENGE_PASSED;
    challenge->got = 0;
    challenge->stage += 2;
    return HF_CHALLENGE_PENDING;
}

struct hf_cipher *hf_challenge_cipher(const struct hf_challenge *challenge)
{
    uint8_t keys[2][HF_DIGEST_BYTES];
    bool is_caller = challenge->stage == HF_AWAITS_WELCOME;
    if (!challenge->said.greeting.encrypts && !challenge->said.challenge.encrypts)
        return NULL;
    /* It may be only the other job that encrypts. */
    if (hf_crypto_load())
        hf_daemon_abort(MPI_ERR_OTHER, hf_error_detail());
    digest(challenge, AT(welcome), keys[0]);
    digest(challenge, AT(welcome) - 1, keys[1]);
    return hf_cipher_new(keys[is_caller], keys[!is_caller]);
}
