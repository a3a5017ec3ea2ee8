#include "daemon/checkpoint/bulk_threads.h"

#include <openssl/err.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/base/daemon.h"
#include "proto/base/thread.h"

enum { SHORTEST_SILENCE_LIMIT_MS = 10 * 1000 };

struct call {
    struct hf_list link;
    void (*callback)(void *data);
    void *data;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct hf_list calls = HF_LIST_INIT(calls);
static uv_async_t bell;

static void on_bell(HF_UNUSED uv_async_t *handle)
{
    struct hf_list batch;
    pthread_mutex_lock(&lock);
    hf_list_move(&batch, &calls);
    pthread_mutex_unlock(&lock);
    HF_LIST_EACH (call, &batch, struct call, link) {
        call->callback(call->data);
        free(call);
    }
}

void hf_bulk_post(void (*callback)(void *data), void *data)
{
    struct call *call = hf_duplicate(&(struct call){.callback = callback, .data = data}, sizeof *call);
    pthread_mutex_lock(&lock);
    hf_list_append(&calls, &call->link);
    pthread_mutex_unlock(&lock);
    uv_async_send(&bell);
}

int hf_bulk_start_thread(void *(*run)(void *data), void *data)
{
    if (!bell.loop)
        uv_async_init(hf_daemon.loop, &bell, on_bell);
    pthread_t thread;
    int cause = hf_thread_start(&thread, run, data);
    if (!cause)
        pthread_detach(thread);
    return cause;
}

int hf_bulk_silence_limit_ms(void)
{
    return (int)HF_MIN(HF_MAX(hf_daemon.cluster->settings.node_timeout_ms, SHORTEST_SILENCE_LIMIT_MS), INT32_MAX);
}

void hf_bulk_close(SSL *ssl)
{
    if (!ssl)
        return;
    int socket = SSL_get_fd(ssl);
    SSL_free(ssl);
    close(socket);
    ERR_clear_error();
}
