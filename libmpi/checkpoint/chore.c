#include "libmpi/checkpoint/chore.h"

#include <stdlib.h>
#include <unistd.h>

#include "libmpi/progress/progress.h"
#include "proto/base/thread.h"

enum { LOOK_US = 200 };

static _Atomic unsigned stuck_count;

static void destroy(struct hf_chore *chore)
{
    if (chore->clear)
        chore->clear(chore);
    pthread_mutex_destroy(&chore->lock);
    free(chore);
}

static void *run(void *data)
{
    struct hf_chore *chore = data;
    chore->work(chore);
    /* Hold the chore's lock while waking the rank. The rank needs that lock to release the chore, so it cannot go on to
     * finalize MPI while this thread is still using the rank's mailbox. */
    pthread_mutex_lock(&chore->lock);
    bool is_abandoned = chore->is_abandoned;
    chore->is_done = true;
    if (!is_abandoned)
        hf_mailbox_wake(hf_state.control_block, hf_state.mailbox_index, hf_state.doorbells);
    pthread_mutex_unlock(&chore->lock);
    if (is_abandoned) {
        destroy(chore);
        stuck_count--;
    }
    return NULL;
}

void hf_chore_start(struct hf_chore *chore)
{
    pthread_t thread;
    pthread_mutex_init(&chore->lock, NULL);
    chore->began_ms = stuck_count ? 0 : hf_now_ms();
    if (!chore->began_ms)
        return;
    if (hf_thread_start(&thread, run, chore))
        run(chore);
    else
        pthread_detach(thread);
}

bool hf_chore_has_ended(const struct hf_chore *chore, uint64_t patience_ms)
{
    return chore->is_done || !chore->began_ms || hf_now_ms() - chore->began_ms >= patience_ms;
}

bool hf_chore_await(const struct hf_chore *chore, uint64_t patience_ms)
{
    while (!hf_chore_has_ended(chore, patience_ms)) {
        hf_progress();
        int depth = hf_lock_suspend();
        usleep(LOOK_US);
        hf_lock_resume(depth);
    }
    return chore->is_done;
}

void hf_chore_release(struct hf_chore *chore)
{
    if (!chore)
        return;
    pthread_mutex_lock(&chore->lock);
    bool is_running = chore->began_ms && !chore->is_done;
    chore->is_abandoned = is_running;
    stuck_count += is_running;
    pthread_mutex_unlock(&chore->lock);
    if (!is_running)
        destroy(chore);
}
