#include "daemon/checkpoint/bulk_send.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/base/background.h"
#include "daemon/checkpoint/bulk_threads.h"

struct queued {
    struct hf_list link;
    struct hf_shipment shipment;
    uint64_t node;
    char where[INET6_ADDRSTRLEN + 16];
    int cause;
};

/* The connection to one node. Its sending thread ends after HF_BULK_IDLE_S seconds without work. */
struct connection {
    uint64_t node;
    char address[INET6_ADDRSTRLEN];
    uint16_t port;
    int silence_limit_ms;
    SSL *ssl;
    pthread_cond_t has_work;
    struct hf_list queue;
};

static pthread_mutex_t lock =
    PTHREAD_MUTEX_INITIALIZER; /* guards `connections`, and each connection's `queue` and address */
static struct hf_map connections;

static void on_sent(void *data)
{
    struct queued *item = data;
    if (item->cause) {
        char *problem = hf_format("sending to %s failed: %s", item->where, strerror(item->cause));
        item->shipment.failed(item->shipment.header.label, item->node, problem);
        free(problem);
    }
    hf_background_end();
    hf_image_release(item->shipment.image);
    free(item);
}

/* The functions from here to `run` are called in a connection's thread. */

static void hang_up(struct connection *connection)
{
    hf_bulk_close(connection->ssl);
    connection->ssl = NULL;
}

static int dial(struct connection *connection)
{
    pthread_mutex_lock(&lock);
    int socket = hf_tcp_dial(connection->address, connection->port), cause = errno;
    pthread_mutex_unlock(&lock);
    if (socket < 0)
        return cause;
    cause = hf_fd_is_ready(socket, POLLOUT, connection->silence_limit_ms) ? hf_tcp_dial_result(socket) : ETIMEDOUT;
    if (cause || !(connection->ssl = hf_tls_open(socket, true))) {
        close(socket);
        return cause ? cause : ENOMEM;
    }
    return hf_bulk_shake_hands(connection->ssl, connection->silence_limit_ms);
}

static int send_once(struct connection *connection, const struct hf_shipment *shipment)
{
    struct hf_source source = {shipment->image->draft.paged, shipment->shard, shipment->needed};
    int cause = connection->ssl ? 0 : dial(connection);
    if (cause || (cause = hf_bulk_write(connection->ssl, shipment->header, &source)))
        hang_up(connection);
    return cause;
}

static void send_item(struct connection *connection, struct queued *item)
{
    /* The receiver sends nothing between images, so a readable socket means that it has closed the connection. */
    if (connection->ssl && hf_fd_is_ready(SSL_get_fd(connection->ssl), POLLIN, 0))
        hang_up(connection);
    bool was_open = connection->ssl;
    item->cause = send_once(connection, &item->shipment);
    if (was_open && item->cause == ECONNRESET)
        item->cause = send_once(connection, &item->shipment);
}

/* Waits for the next image to send. If none is queued within HF_BULK_IDLE_S, takes the connection out of `connections`
 * and returns NULL. */
static struct queued *await_item(struct connection *connection)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += HF_BULK_IDLE_S;
    pthread_mutex_lock(&lock);
    while (hf_list_empty(&connection->queue) && !pthread_cond_timedwait(&connection->has_work, &lock, &until))
        continue;
    struct queued *item = HF_LIST_FIRST(&connection->queue, struct queued, link);
    if (item)
        hf_list_remove(&item->link);
    else
        hf_map_remove(&connections, connection->node);
    pthread_mutex_unlock(&lock);
    return item;
}

/* Fails all queued items after a timeout, since each would otherwise wait for the same unreachable node in turn. */
static void fail_the_rest(struct connection *connection, int cause)
{
    struct hf_list rest;
    pthread_mutex_lock(&lock);
    hf_list_move(&rest, &connection->queue);
    pthread_mutex_unlock(&lock);
    HF_LIST_EACH (item, &rest, struct queued, link) {
        item->cause = cause;
        hf_bulk_post(on_sent, item);
    }
}

static void *run(void *data)
{
    struct connection *connection = data;
    for (struct queued *item; (item = await_item(connection));) {
        send_item(connection, item);
        if (item->cause == ETIMEDOUT)
            fail_the_rest(connection, item->cause);
        hf_bulk_post(on_sent, item);
    }
    hang_up(connection);
    pthread_cond_destroy(&connection->has_work);
    free(connection);
    return NULL;
}

/* Queues the item for its node's thread, and starts that thread if need be. Call with the lock held. Returns an errno,
 * or 0. */
static int enqueue(struct queued *item, const char *address, uint16_t port)
{
    struct connection *connection = hf_map_get(&connections, item->node);
    if (!connection) {
        connection = hf_allocate(sizeof *connection);
        *connection = (struct connection){
            .node = item->node, .silence_limit_ms = hf_bulk_silence_limit_ms(), .has_work = PTHREAD_COND_INITIALIZER};
        hf_list_init(&connection->queue);
        int cause = hf_bulk_start_thread(run, connection);
        if (cause) {
            free(connection);
            return cause;
        }
        hf_map_put(&connections, connection->node, connection);
    }
    snprintf(connection->address, sizeof connection->address, "%s", address);
    connection->port = port;
    hf_list_append(&connection->queue, &item->link);
    pthread_cond_signal(&connection->has_work);
    return 0;
}

void hf_bulk_send(struct hf_shipment shipment, uint64_t node, const char *address, uint16_t port)
{
    struct queued *item = hf_allocate(sizeof *item);
    *item = (struct queued){.shipment = shipment, .node = node};
    hf_image_retain(shipment.image);
    hf_background_begin();
    snprintf(item->where, sizeof item->where, "%s port %u", address ? address : "its", port);
    pthread_mutex_lock(&lock);
    int cause = address ? enqueue(item, address, port) : EHOSTUNREACH;
    pthread_mutex_unlock(&lock);
    if (cause) {
        item->cause = cause;
        on_sent(item);
    }
}
