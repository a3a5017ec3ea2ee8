#include "daemon/checkpoint/bulk_receive.h"

#include <errno.h>
#include <poll.h>
#include <semaphore.h>
#include <stdlib.h>

#include "daemon/base/background.h"
#include "daemon/checkpoint/bulk_port.h"
#include "daemon/checkpoint/bulk_threads.h"

enum {
    /* Connections beyond this limit wait in the listener's backlog. While at least half this many are open, a
     * connection is closed after only CROWDED_IDLE_MS without a transfer. */
    CONNECTION_LIMIT = 256,
    CROWDED_IDLE_MS = 10,
    /* How long an idle connection normally stays open. The sender's limit is shorter, so the sender closes first. */
    IDLE_MS = 2 * HF_BULK_IDLE_S * 1000,
};

struct connection {
    struct hf_list link; /* in `waiting`, while there is no image to receive into yet */
    SSL *ssl;
    int silence_limit_ms;
    struct hf_bulk_header header;
    struct hf_image *image;
    sem_t answered;
};

struct outcome {
    struct hf_bulk_header header;
    struct hf_image *image;
    int cause;
};

static const struct hf_bulk_receiver *receiver;
static uint16_t own_port;
static _Atomic unsigned connection_count;
static struct hf_list waiting = HF_LIST_INIT(waiting);

static void on_header(void *data)
{
    struct connection *connection = data;
    errno = 0;
    if ((connection->image = receiver->begin(connection->header)))
        hf_background_begin();
    if (connection->image || errno != EAGAIN)
        sem_post(&connection->answered);
    else
        hf_list_append(&waiting, &connection->link);
}

void hf_bulk_retry(void)
{
    struct hf_list batch;
    hf_list_move(&batch, &waiting);
    HF_LIST_EACH (connection, &batch, struct connection, link)
        on_header(connection);
}

static void on_received(void *data)
{
    struct outcome *outcome = data;
    receiver->received(outcome->header, outcome->image, outcome->cause);
    hf_background_end();
    free(outcome);
}

static void on_closed(void *data)
{
    struct connection *connection = data;
    if (connection_count-- == CONNECTION_LIMIT)
        hf_bulk_port_pause(false);
    sem_destroy(&connection->answered);
    free(connection);
}

/* receive_image and run are called in a connection's thread. */

static bool receive_image(struct connection *connection)
{
    int idle_ms = connection_count < CONNECTION_LIMIT / 2 ? IDLE_MS : CROWDED_IDLE_MS;
    if ((!SSL_has_pending(connection->ssl) && !hf_fd_is_ready(SSL_get_fd(connection->ssl), POLLIN, idle_ms)) ||
        hf_bulk_read_header(connection->ssl, &connection->header))
        return false;
    hf_bulk_post(on_header, connection);
    while (sem_wait(&connection->answered))
        continue;
    if (!connection->image)
        return false;
    struct outcome outcome = {connection->header, connection->image,
                              hf_bulk_read(connection->ssl, &connection->image->draft)};
    hf_bulk_post(on_received, hf_duplicate(&outcome, sizeof outcome));
    return !outcome.cause;
}

static void *run(void *data)
{
    struct connection *connection = data;
    if (!hf_bulk_shake_hands(connection->ssl, connection->silence_limit_ms))
        while (receive_image(connection))
            continue;
    hf_bulk_close(connection->ssl);
    hf_bulk_post(on_closed, connection);
    return NULL;
}

static void admit(SSL *ssl)
{
    struct connection *connection = hf_allocate(sizeof *connection);
    *connection = (struct connection){.ssl = ssl, .silence_limit_ms = hf_bulk_silence_limit_ms()};
    sem_init(&connection->answered, 0, 0);
    if (++connection_count == CONNECTION_LIMIT)
        hf_bulk_port_pause(true);
    if (hf_bulk_start_thread(run, connection)) {
        hf_bulk_close(ssl);
        on_closed(connection);
    }
}

bool hf_bulk_listen(const struct hf_bulk_receiver *given)
{
    if (!receiver && !hf_bulk_port_open(&own_port, admit))
        return false;
    receiver = given;
    return true;
}

uint16_t hf_bulk_port(void)
{
    return own_port;
}

void hf_bulk_serialize(struct hf_archive *archive, const struct hf_bulk_receiver *given)
{
    HF_ARCHIVE(archive, own_port);
    hf_bulk_port_serialize(archive, admit);
    receiver = own_port ? given : NULL;
}
