#include "daemon/net/tls.h"

#include <openssl/err.h>
#include <openssl/sha.h>
#include <pthread.h>
#include <string.h>

#include "proto/base/map.h"
#include "proto/base/util.h"

enum { NAME_BYTES = 8 };

struct key {
    uint8_t bytes[HF_KEY_BYTES];
    char name[2 * NAME_BYTES + 1]; /* its identity in TLS, which is the start of its hash */
};

/* Threads that copy checkpoints make handshakes too. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct key keys[2]; /* the one to dial with, and one that is accepted too; they are mostly equal */
static bool is_unsure;
static SSL_CTX *context;

static struct key key_of(const uint8_t bytes[HF_KEY_BYTES])
{
    struct key key;
    uint8_t hash[SHA256_DIGEST_LENGTH];
    memcpy(key.bytes, bytes, HF_KEY_BYTES);
    SHA256(bytes, HF_KEY_BYTES, hash);
    for (size_t i = 0; i < NAME_BYTES; i++)
        snprintf(key.name + 2 * i, 3, "%02x", hash[i]);
    return key;
}

void hf_tls_set_keys(const uint8_t used[HF_KEY_BYTES], const uint8_t accepted[HF_KEY_BYTES], bool may_swap)
{
    pthread_mutex_lock(&lock);
    keys[0] = key_of(used);
    keys[1] = key_of(accepted);
    is_unsure = may_swap;
    pthread_mutex_unlock(&lock);
}

void hf_tls_note_refusal(const SSL *ssl)
{
    pthread_mutex_lock(&lock);
    struct key used = keys[0];
    if (is_unsure && (uintptr_t)SSL_get_app_data(ssl) == hf_hash_name(used.name)) {
        keys[0] = keys[1];
        keys[1] = used;
    }
    pthread_mutex_unlock(&lock);
}

static unsigned give_key(const struct key *key, unsigned char *bytes, unsigned room)
{
    if (room < HF_KEY_BYTES)
        return 0;
    memcpy(bytes, key->bytes, HF_KEY_BYTES);
    return HF_KEY_BYTES;
}

static unsigned key_for_client(SSL *ssl, HF_UNUSED const char *hint, char *name, unsigned name_room,
                               unsigned char *bytes, unsigned room)
{
    pthread_mutex_lock(&lock);
    struct key key = keys[0];
    pthread_mutex_unlock(&lock);
    snprintf(name, name_room, "%s", key.name);
    SSL_set_app_data(ssl, (void *)(uintptr_t)hf_hash_name(key.name));
    return give_key(&key, bytes, room);
}

/* An unknown name gets the wrong key, so that both sides report the same failure as for any wrong key. */
static unsigned key_for_server(HF_UNUSED SSL *ssl, const char *name, unsigned char *bytes, unsigned room)
{
    pthread_mutex_lock(&lock);
    struct key key = keys[name && !strcmp(name, keys[1].name)];
    pthread_mutex_unlock(&lock);
    return give_key(&key, bytes, room);
}

bool hf_tls_start(const uint8_t key[HF_KEY_BYTES])
{
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_LOAD_SSL_STRINGS | OPENSSL_INIT_NO_ATEXIT, NULL);
    hf_tls_set_keys(key, key, false);
    if (!(context = SSL_CTX_new(TLS_method())))
        return false;
    SSL_CTX_set_psk_client_callback(context, key_for_client);
    SSL_CTX_set_psk_server_callback(context, key_for_server);
    SSL_CTX_set_mode(context,
                     SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1);
    /* OpenSSL's PSK callbacks work in TLS 1.3 only with cipher suites that use SHA-256. */
    return SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) && SSL_CTX_set_num_tickets(context, 0) &&
           SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256");
}

SSL *hf_tls_open(int fd, bool dialled)
{
    SSL *ssl = SSL_new(context);
    if (!ssl || !SSL_set_fd(ssl, fd)) {
        SSL_free(ssl);
        /* Clear OpenSSL's error queue, or the next SSL_get_error would report this error for another link. */
        ERR_clear_error();
        return NULL;
    }
    if (dialled) {
        /* No certificate authority is trusted, so a server that offers a certificate instead of the key is refused. */
        SSL_set_verify(ssl, SSL_VERIFY_PEER, NULL);
        SSL_set_connect_state(ssl);
    } else {
        SSL_set_accept_state(ssl);
    }
    return ssl;
}
