#include "daemon/checkpoint/bulk_port.h"

#include <errno.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/daemon.h"
#include "daemon/base/resources.h"
#include "proto/base/list.h"
#include "proto/wire/socket.h"

enum { STRANGER_LIMIT = 256, DESCRIPTORS_PER_STRANGER = 32, BATCH = 64, ACCEPT_PAUSE_MS = 100 };

struct stranger {
    uv_poll_t poll;
    struct hf_list link;
    int socket;
    SSL *ssl;
};

static uv_poll_t listener;
static bool is_paused;
static struct hf_list strangers = HF_LIST_INIT(strangers);
static size_t stranger_count;
static void (*on_admitted)(SSL *ssl);

static void free_stranger(uv_handle_t *poll)
{
    free(poll);
}

static void settle(struct stranger *stranger, bool admitted)
{
    hf_list_remove(&stranger->link);
    stranger_count--;
    uv_close((uv_handle_t *)&stranger->poll, free_stranger);
    if (admitted) {
        on_admitted(stranger->ssl);
    } else {
        SSL_free(stranger->ssl);
        close(stranger->socket);
    }
}

static void on_readable(uv_poll_t *poll, int status, HF_UNUSED int events)
{
    struct stranger *stranger = HF_CONTAINER(poll, struct stranger, poll);
    int error = SSL_get_error(stranger->ssl, SSL_do_handshake(stranger->ssl));
    bool good = !status && (!error || error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE);
    ERR_clear_error();
    /* SSL_session_reused becomes true once the peer has proved that it has the pre-shared key. */
    if (!good || SSL_session_reused(stranger->ssl))
        settle(stranger, good);
}

static void add_stranger(int socket)
{
    struct stranger *stranger = hf_allocate(sizeof *stranger);
    stranger->socket = socket;
    if (!(stranger->ssl = hf_tls_open(socket, false)) || uv_poll_init(hf_daemon.loop, &stranger->poll, socket)) {
        SSL_free(stranger->ssl);
        close(socket);
        free(stranger);
        return;
    }
    hf_list_append(&strangers, &stranger->link);
    stranger_count++;
    uv_poll_start(&stranger->poll, UV_READABLE, on_readable);
    on_readable(&stranger->poll, 0, UV_READABLE);
    if (stranger_count > HF_MIN(hf_memory_bound(STRANGER_LIMIT), hf_descriptor_limit() / DESCRIPTORS_PER_STRANGER + 1))
        settle(HF_CONTAINER(strangers.next, struct stranger, link), false);
}

static void resume(HF_UNUSED void *data)
{
    hf_bulk_port_pause(is_paused);
}

static void on_connection(uv_poll_t *poll, HF_UNUSED int status, HF_UNUSED int events)
{
    static struct hf_timer *pause;
    int listening, socket = 0;
    uv_fileno((uv_handle_t *)poll, &listening);
    for (int i = 0; i < BATCH && !is_paused && (socket = hf_tcp_accept(listening)) >= 0; i++)
        add_stranger(socket);
    if (socket < 0 && (errno == EMFILE || errno == ENFILE)) {
        uv_poll_stop(poll);
        hf_timer_start(&pause, ACCEPT_PAUSE_MS, resume, NULL);
    }
}

void hf_bulk_port_pause(bool paused)
{
    is_paused = paused;
    uv_poll_start(&listener, paused ? 0 : UV_READABLE, on_connection);
}

static void serve(int fd, void (*admit)(SSL *ssl))
{
    on_admitted = admit;
    uv_poll_init(hf_daemon.loop, &listener, fd);
    hf_bulk_port_pause(false);
}

bool hf_bulk_port_open(uint16_t *port, void (*admit)(SSL *ssl))
{
    int fd = hf_tcp_listen_within(hf_daemon.listen_address, hf_daemon.ports, port);
    if (fd < 0)
        return false;
    hf_tcp_defer_accept(fd);
    serve(fd, admit);
    return true;
}

void hf_bulk_port_serialize(struct hf_archive *archive, void (*admit)(SSL *ssl))
{
    int listening = hf_poll_fd(&listener);
    HF_ARCHIVE_FD(archive, listening);
    if (hf_archive_resumes(archive) && listening >= 0)
        serve(listening, admit);
}
