#include "libmpi/transport/tcp/crypto.h"

#include <dlfcn.h>

#include "libmpi/base/error.h"

#if OPENSSL_VERSION_MAJOR >= 3
#define LIBRARY "libcrypto.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)
#else
#define LIBRARY "libcrypto.so." SHLIB_VERSION_NUMBER
#endif

struct hf_crypto hf_crypto;

int hf_crypto_load(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    bool complete = library;
#define FIND(name) complete = complete && (*(void **)&hf_crypto.name = dlsym(library, #name));
    HF_CRYPTO_FUNCTIONS(FIND)
    if (!complete)
        return hf_fail(MPI_ERR_OTHER, "OpenSSL cannot be loaded: %s", dlerror());
#ifdef OPENSSL_INIT_NO_ATEXIT
    /* The progress thread accepts connections while the process exits. */
    hf_crypto.OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
#endif
    return MPI_SUCCESS;
}

void hf_crypto_digest(const void *key, size_t key_bytes, const void *text, size_t size, uint8_t digest[HF_DIGEST_BYTES])
{
    /* Noise matches no proof and no key, so a failure can only break the connection. */
    if (!hf_crypto.HMAC(hf_crypto.EVP_sha256(), key, (int)key_bytes, text, size, digest, NULL))
        hf_random_bytes(digest, HF_DIGEST_BYTES);
}
