#include "libmpi/checkpoint/errand.h"

#include <stdlib.h>
#include <unistd.h>

#include "libmpi/progress/progress.h"
#include "proto/base/thread.h"

enum { LOOK_US = 200 };

static _Atomic unsigned stuck_count;

static void destroy(struct hf_errand *errand)
{
    if (errand->clear)
        errand->clear(errand);
    pthread_mutex_destroy(&errand->lock);
    free(errand);
}

static void *run(void *data)
{
    struct hf_errand *errand = data;
    errand->work(errand);
    /* The lock keeps the rank from finalizing before it has been woken. */
    pthread_mutex_lock(&errand->lock);
    bool is_abandoned = errand->is_abandoned;
    errand->is_done = true;
    if (!is_abandoned)
        hf_mailbox_wake(hf_state.control_block, hf_state.mailbox_index, hf_state.doorbells);
    pthread_mutex_unlock(&errand->lock);
    if (is_abandoned) {
        destroy(errand);
        stuck_count--;
    }
    return NULL;
}

void hf_errand_start(struct hf_errand *errand)
{
    pthread_t thread;
    pthread_mutex_init(&errand->lock, NULL);
    errand->began_ms = stuck_count ? 0 : hf_now_ms();
    if (!errand->began_ms)
        return;
    if (hf_thread_start(&thread, run, errand))
        run(errand);
    else
        pthread_detach(thread);
}

bool hf_errand_has_ended(const struct hf_errand *errand, uint64_t patience_ms)
{
    return errand->is_done || !errand->began_ms || hf_now_ms() - errand->began_ms >= patience_ms;
}

bool hf_errand_await(const struct hf_errand *errand, uint64_t patience_ms)
{
    while (!hf_errand_has_ended(errand, patience_ms)) {
        hf_progress();
        int depth = hf_lock_suspend();
        usleep(LOOK_US);
        hf_lock_resume(depth);
    }
    return errand->is_done;
}

void hf_errand_release(struct hf_errand *errand)
{
    if (!errand)
        return;
    pthread_mutex_lock(&errand->lock);
    bool is_running = errand->began_ms && !errand->is_done;
    errand->is_abandoned = is_running;
    stuck_count += is_running;
    pthread_mutex_unlock(&errand->lock);
    if (!is_running)
        destroy(errand);
}
