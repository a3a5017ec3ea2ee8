#include "daemon/net/tls.h"

#include <openssl/err.h>
#include <string.h>

#include "proto/base/util.h"

static const char identity[] = "holdfast";
static uint8_t cluster_key[HF_KEY_BYTES];
static SSL_CTX *context;

static unsigned give_key(unsigned char *key, unsigned room)
{
    if (room < sizeof cluster_key)
        return 0;
    memcpy(key, cluster_key, sizeof cluster_key);
    return sizeof cluster_key;
}

static unsigned key_for_client(HF_UNUSED SSL *ssl, HF_UNUSED const char *hint, char *name, unsigned name_room,
                               unsigned char *key, unsigned key_room)
{
    snprintf(name, name_room, "%s", identity);
    return give_key(key, key_room);
}

static unsigned key_for_server(HF_UNUSED SSL *ssl, const char *name, unsigned char *key, unsigned key_room)
{
    return name && !strcmp(name, identity) ? give_key(key, key_room) : 0;
}

bool hf_tls_start(const uint8_t key[HF_KEY_BYTES])
{
    memcpy(cluster_key, key, sizeof cluster_key);
    OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_LOAD_SSL_STRINGS | OPENSSL_INIT_NO_ATEXIT, NULL);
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
