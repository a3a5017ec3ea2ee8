#include "daemon/job/lifeline.h"

#include <linux/futex.h>
#include <stdlib.h>

#include "daemon/daemon.h"
#include "proto/board.h"

enum { STACK_BYTES = 128 * HF_KIB, REWAKE_NS = 1000 * 1000 };

struct hf_lifeline {
    uv_async_t async;
    pthread_t thread;
    _Atomic uint32_t *word;
    _Atomic bool stopping;
    void (*on_cut)(void *data);
};

static void *watch(void *argument)
{
    struct hf_lifeline *lifeline = argument;
    /* The kernel wakes a waiter only if the word says that there is one. */
    for (uint32_t value;
         !((value = atomic_fetch_or(lifeline->word, FUTEX_WAITERS)) & FUTEX_OWNER_DIED) && !lifeline->stopping;)
        hf_futex_wait(lifeline->word, value | FUTEX_WAITERS, NULL);
    if (!lifeline->stopping)
        uv_async_send(&lifeline->async);
    return NULL;
}

static void on_async(uv_async_t *async)
{
    ((struct hf_lifeline *)async)->on_cut(async->data);
}

static void free_lifeline(uv_handle_t *handle)
{
    free(handle);
}

struct hf_lifeline *hf_lifeline_watch(_Atomic uint32_t *word, void (*on_cut)(void *data), void *data)
{
    struct hf_lifeline *lifeline = hf_allocate(sizeof *lifeline);
    *lifeline = (struct hf_lifeline){.async.data = data, .word = word, .on_cut = on_cut};
    uv_async_init(hf_daemon.loop, &lifeline->async, on_async);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int problem = pthread_create(&lifeline->thread, &attributes, watch, lifeline);
    pthread_attr_destroy(&attributes);
    if (problem)
        uv_close((uv_handle_t *)&lifeline->async, free_lifeline);
    return problem ? NULL : lifeline;
}

void hf_lifeline_stop(struct hf_lifeline **place)
{
    struct hf_lifeline *lifeline = *place;
    if (!lifeline)
        return;
    *place = NULL;
    lifeline->stopping = true;
    /* Changing the word ends a wait that is just beginning. */
    struct timespec limit;
    do {
        /* Again and again, since a rank that scribbles on the board can change it back. */
        atomic_fetch_or(lifeline->word, FUTEX_OWNER_DIED);
        hf_futex_wake(lifeline->word);
        clock_gettime(CLOCK_REALTIME, &limit);
        limit.tv_nsec = HF_MIN(limit.tv_nsec + REWAKE_NS, 999999999);
    } while (pthread_timedjoin_np(lifeline->thread, NULL, &limit));
    uv_close((uv_handle_t *)&lifeline->async, free_lifeline);
}
