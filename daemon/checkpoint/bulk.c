#include "daemon/checkpoint/bulk.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/daemon.h"
#include "daemon/checkpoint/bulk_port.h"
#include "proto/base/crash_point.h"
#include "proto/layout/checkpoint.h"
#include "proto/wire/socket.h"

enum {
    PIECE_BYTES = 256 * HF_KIB,
    /* The most incoming transfers at once. Further connections wait in the listener's backlog. */
    RECEIVER_LIMIT = 256,
    SHORTEST_SILENCE_LIMIT_MS = 10 * 1000,
};

struct preamble {
    struct hf_bulk_label label;
    uint64_t bytes;
};

struct transfer {
    struct hf_list link;
    bool sending, labelled;
    struct preamble preamble;
    int socket, file, cause, silence_limit_ms;
    SSL *ssl;
    uint64_t node;
    char where[INET6_ADDRSTRLEN + 16];
    void (*failed)(struct hf_bulk_label label, uint64_t node, const char *problem);
    char piece[PIECE_BYTES];
};

static pthread_mutex_t ended_lock = PTHREAD_MUTEX_INITIALIZER;
static struct hf_list ended = HF_LIST_INIT(ended);
static uv_async_t ended_signal;
static uint16_t own_port;
static unsigned receiver_count;
static void (*on_received)(struct hf_bulk_label label, int fd, int cause);

/* The functions from here to `run` are called in a transfer's thread. Those that can fail return an errno, or 0. */

static int move_bytes(SSL *ssl, void *bytes, size_t size, bool sending)
{
    for (size_t done = 0, moved; done < size; done += moved)
        if (!(sending ? SSL_write_ex(ssl, (char *)bytes + done, size - done, &moved)
                      : SSL_read_ex(ssl, (char *)bytes + done, size - done, &moved)))
            return ECONNRESET;
    return 0;
}

static int move_file(struct transfer *transfer, SSL *ssl)
{
    if (move_bytes(ssl, &transfer->preamble, sizeof transfer->preamble, transfer->sending))
        return ECONNRESET;
    transfer->labelled = true;
    if (!transfer->sending && (transfer->file = hf_part_file_new(transfer->preamble.bytes)) < 0)
        return errno;
    for (uint64_t at = 0; at < transfer->preamble.bytes; at += PIECE_BYTES) {
        size_t size = HF_MIN(transfer->preamble.bytes - at, PIECE_BYTES);
        if (transfer->sending && !hf_read_at(transfer->file, transfer->piece, size, (off_t)at))
            return errno;
        HF_CRASH_POINT("part.in_transit");
        if (move_bytes(ssl, transfer->piece, size, transfer->sending))
            return ECONNRESET;
        if (!transfer->sending && !hf_write_all(transfer->file, transfer->piece, size))
            return errno;
    }
    /* Only the sender can report a transfer that broke before its label arrived, so it waits for a receipt. */
    int cause = move_bytes(ssl, &(char){0}, 1, !transfer->sending);
    return transfer->sending ? cause : 0;
}

static int connect_and_move(struct transfer *transfer)
{
    int socket = transfer->socket, limit_ms = transfer->silence_limit_ms, cause = 0;
    if (transfer->sending && !hf_fd_is_ready(socket, POLLOUT, limit_ms))
        return ETIMEDOUT;
    if (transfer->sending && (cause = hf_tcp_dial_result(socket)))
        return cause;
    struct timeval limit = {.tv_sec = limit_ms / 1000};
    if (fcntl(socket, F_SETFL, 0) || setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) ||
        setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit))
        return errno;
    if (transfer->sending && !(transfer->ssl = hf_tls_open(socket, true)))
        return ENOMEM;
    return SSL_do_handshake(transfer->ssl) > 0 ? move_file(transfer, transfer->ssl) : ECONNRESET;
}

static void end(struct transfer *transfer, int cause)
{
    transfer->cause = cause;
    SSL_free(transfer->ssl);
    if (transfer->socket >= 0)
        close(transfer->socket);
    if (transfer->file >= 0 && (transfer->sending || cause)) {
        close(transfer->file);
        transfer->file = -1;
    }
    pthread_mutex_lock(&ended_lock);
    hf_list_append(&ended, &transfer->link);
    pthread_mutex_unlock(&ended_lock);
    uv_async_send(&ended_signal);
}

static void *run(void *transfer)
{
    end(transfer, connect_and_move(transfer));
    return NULL;
}

/* The rest of this file runs on the event loop. */

static void on_ended(HF_UNUSED uv_async_t *handle)
{
    struct hf_list batch;
    pthread_mutex_lock(&ended_lock);
    hf_list_move(&batch, &ended);
    pthread_mutex_unlock(&ended_lock);
    HF_LIST_EACH (transfer, &batch, struct transfer, link) {
        if (transfer->sending && transfer->cause) {
            char *problem = hf_format("sending to %s failed: %s", transfer->where, strerror(transfer->cause));
            transfer->failed(transfer->preamble.label, transfer->node, problem);
            free(problem);
        } else if (!transfer->sending && transfer->labelled) {
            on_received(transfer->preamble.label, transfer->file, transfer->cause);
        }
        if (!transfer->sending && receiver_count-- == RECEIVER_LIMIT)
            hf_bulk_port_pause(false);
        free(transfer);
    }
}

static struct transfer *new_transfer(void)
{
    static bool started;
    if (!started)
        uv_async_init(hf_daemon.loop, &ended_signal, on_ended);
    started = true;
    struct transfer *transfer = hf_allocate(sizeof *transfer);
    transfer->socket = transfer->file = -1;
    uint64_t limit_ms = HF_MAX(hf_daemon.cluster->settings.node_timeout_ms, SHORTEST_SILENCE_LIMIT_MS);
    transfer->silence_limit_ms = (int)HF_MIN(limit_ms, INT32_MAX);
    return transfer;
}

static void start(struct transfer *transfer)
{
    /* The thread blocks all signals, which would otherwise interrupt its system calls. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, run, transfer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause)
        end(transfer, cause);
    else
        pthread_detach(thread);
}

static void receive(int socket, SSL *ssl)
{
    struct transfer *transfer = new_transfer();
    transfer->socket = socket;
    transfer->ssl = ssl;
    if (++receiver_count == RECEIVER_LIMIT)
        hf_bulk_port_pause(true);
    start(transfer);
}

bool hf_bulk_listen(void (*received)(struct hf_bulk_label label, int fd, int cause))
{
    if (!on_received && !hf_bulk_port_open(&own_port, receive))
        return false;
    on_received = received;
    return true;
}

uint16_t hf_bulk_port(void)
{
    return own_port;
}

void hf_bulk_send(struct hf_bulk_label label, int fd, uint64_t node, const char *address, uint16_t port,
                  void (*failed)(struct hf_bulk_label label, uint64_t node, const char *problem))
{
    struct transfer *transfer = new_transfer();
    transfer->sending = true;
    transfer->preamble.label = label;
    transfer->node = node;
    transfer->failed = failed;
    snprintf(transfer->where, sizeof transfer->where, "%s port %u", address ? address : "its", port);
    struct stat file;
    if (!address || fstat(fd, &file) || (transfer->file = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0 ||
        (transfer->socket = hf_tcp_dial(address, port)) < 0) {
        end(transfer, address ? errno : EHOSTUNREACH);
        return;
    }
    transfer->preamble.bytes = (uint64_t)file.st_size;
    start(transfer);
}
