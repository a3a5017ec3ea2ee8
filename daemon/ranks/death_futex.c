#include "daemon/ranks/death_futex.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "daemon/base/daemon.h"
#include "proto/layout/control_block.h"

enum { STACK_BYTES = 128 * HF_KIB, REWAKE_NS = 1000 * 1000 };

struct hf_death_futex {
    uv_async_t async;
    pthread_t thread;
    void *stack;
    _Atomic uint32_t *word;
    _Atomic bool stopping;
    void (*on_cut)(void *data);
};

static void *watch(void *argument)
{
    struct hf_death_futex *death_futex = argument;
    /* When the owner dies, the kernel wakes a waiter only if FUTEX_WAITERS is set. */
    for (uint32_t value;
         !((value = atomic_fetch_or(death_futex->word, FUTEX_WAITERS)) & FUTEX_OWNER_DIED) && !death_futex->stopping;)
        hf_futex_wait(death_futex->word, value | FUTEX_WAITERS, NULL);
    if (!death_futex->stopping)
        uv_async_send(&death_futex->async);
    return NULL;
}

static void on_async(uv_async_t *async)
{
    ((struct hf_death_futex *)async)->on_cut(async->data);
}

static void free_death_futex(uv_handle_t *handle)
{
    struct hf_death_futex *death_futex = (struct hf_death_futex *)handle;
    if (death_futex->stack != MAP_FAILED)
        munmap(death_futex->stack, STACK_BYTES);
    free(death_futex);
}

struct hf_death_futex *hf_death_futex_watch(_Atomic uint32_t *word, void (*on_cut)(void *data), void *data)
{
    struct hf_death_futex *death_futex = hf_allocate(sizeof *death_futex);
    *death_futex = (struct hf_death_futex){.async.data = data, .word = word, .on_cut = on_cut};
    uv_async_init(hf_daemon.loop, &death_futex->async, on_async);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    /* Map the thread's stack ourselves, so that adjacent stacks merge into one mapping. A stack from glibc takes two
     * mappings, and glibc writes to it after every fork. With a thread for each rank, that would slow a job's start. */
    death_futex->stack =
        mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    bool problem = death_futex->stack == MAP_FAILED ||
                   pthread_attr_setstack(&attributes, death_futex->stack, STACK_BYTES) ||
                   pthread_create(&death_futex->thread, &attributes, watch, death_futex);
    pthread_attr_destroy(&attributes);
    if (problem)
        uv_close((uv_handle_t *)&death_futex->async, free_death_futex);
    return problem ? NULL : death_futex;
}

void hf_death_futex_stop(struct hf_death_futex **place)
{
    struct hf_death_futex *death_futex = *place;
    if (!death_futex)
        return;
    *place = NULL;
    death_futex->stopping = true;
    /* Change the futex word before the wake-up. A thread that is just about to wait would miss a wake-up alone. */
    struct timespec limit;
    do {
        /* Repeat until the thread ends, since a rank that corrupts the control block can change the word back. */
        atomic_fetch_or(death_futex->word, FUTEX_OWNER_DIED);
        hf_futex_wake(death_futex->word);
        clock_gettime(CLOCK_REALTIME, &limit);
        limit.tv_nsec = HF_MIN(limit.tv_nsec + REWAKE_NS, 999999999);
    } while (pthread_timedjoin_np(death_futex->thread, NULL, &limit));
    uv_close((uv_handle_t *)&death_futex->async, free_death_futex);
}
