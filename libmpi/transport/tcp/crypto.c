#include "libmpi/transport/tcp/crypto.h"

#include <dlfcn.h>
#include <nettle/hmac.h>
#include <nettle/memops.h>
#include <nettle/version.h>

#include "libmpi/base/error.h"

#if OPENSSL_VERSION_MAJOR >= 3
#define OPENSSL "libcrypto.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)
#else
#define OPENSSL "libcrypto.so." SHLIB_VERSION_NUMBER
#endif

#define NETTLE \
    (NETTLE_VERSION_MINOR < 5 ? "libnettle.so.6" : NETTLE_VERSION_MINOR < 6 ? "libnettle.so.7" : "libnettle.so.8")
#define NETTLE_FUNCTIONS(X) \
    X(nettle_hmac_sha256_set_key) X(nettle_hmac_sha256_update) X(nettle_hmac_sha256_digest) X(nettle_memeql_sec)

struct hf_crypto hf_crypto;

static struct {
    NETTLE_FUNCTIONS(HF_CRYPTO_POINTER)
} nettle;

int hf_digests_load(void)
{
    void *library = dlopen(NETTLE, RTLD_LAZY | RTLD_LOCAL);
    bool complete = library;
#define FIND_IN_NETTLE(name) complete = complete && (*(void **)&nettle.name = dlsym(library, #name));
    NETTLE_FUNCTIONS(FIND_IN_NETTLE)
    return complete ? MPI_SUCCESS : hf_fail(MPI_ERR_OTHER, "Nettle cannot be loaded: %s", dlerror());
}

int hf_crypto_load(void)
{
    if (hf_crypto.EVP_CipherFinal_ex)
        return MPI_SUCCESS;
    void *library = dlopen(OPENSSL, RTLD_LAZY | RTLD_LOCAL);
    bool complete = library;
#define FIND(name) complete = complete && (*(void **)&hf_crypto.name = dlsym(library, #name));
    HF_CRYPTO_FUNCTIONS(FIND)
    if (!complete)
        return hf_fail(MPI_ERR_OTHER, "OpenSSL cannot be loaded: %s", dlerror());
#ifdef OPENSSL_INIT_NO_ATEXIT
    /* The progress thread may send while the process exits. */
    hf_crypto.OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
#endif
    return MPI_SUCCESS;
}

void hf_digest(const void *key, size_t key_bytes, const void *text, size_t size, uint8_t digest[HF_DIGEST_BYTES])
{
    struct hmac_sha256_ctx state;
    nettle.nettle_hmac_sha256_set_key(&state, key_bytes, key);
    nettle.nettle_hmac_sha256_update(&state, size, text);
    nettle.nettle_hmac_sha256_digest(&state, HF_DIGEST_BYTES, digest);
}

bool hf_digests_equal(const void *one, const void *other)
{
    return nettle.nettle_memeql_sec(one, other, HF_DIGEST_BYTES);
}
