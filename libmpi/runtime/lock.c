#include "libmpi/runtime/lock.h"

#include <pthread.h>

bool hf_news;

static pthread_mutex_t mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static _Atomic uint32_t news_count;
static int awaiting_news;
static _Atomic int contenders;
static void (*deferred)(void);
static _Thread_local int held __attribute__((tls_model("initial-exec")));

static void take(void)
{
    if (!pthread_mutex_trylock(&mutex))
        return;
    contenders++;
    pthread_mutex_lock(&mutex);
    contenders--;
}

static void spread_news(void)
{
    if (!hf_news)
        return;
    hf_news = false;
    if (awaiting_news) {
        /* They count as wanting the lock from now on, or a thread that spins with it would keep them out. */
        contenders += awaiting_news;
        awaiting_news = 0;
        news_count++;
        hf_futex_wake(&news_count);
    }
    if (hf_state.seat && atomic_load_explicit(&hf_state.seat->sleep, memory_order_relaxed))
        hf_board_wake(hf_state.board, hf_state.seat_index, hf_state.doorbells);
}

void hf_lock_acquire(void)
{
    if (!held++)
        take();
}

void hf_lock_release(void)
{
    /* Nothing is held by a call that was entered before the lock was turned on. */
    if (held && !--held) {
        spread_news();
        pthread_mutex_unlock(&mutex);
    }
}

void hf_lock_defer(void (*work)(void))
{
    deferred = work;
}

void hf_lock_leave(void)
{
    if (held == 1 && HF_UNLIKELY(deferred)) {
        void (*work)(void) = deferred;
        deferred = NULL;
        work();
    }
    hf_lock_release();
}

void hf_lock_enable(void)
{
    if (hf_state.threaded)
        return;
    hf_lock_acquire();
    hf_state.threaded = true;
}

int hf_lock_suspend(void)
{
    int depth = held;
    if (depth) {
        held = 1;
        hf_lock_release();
    }
    return depth;
}

void hf_lock_resume(int depth)
{
    if (!hf_state.threaded)
        return;
    take();
    held = HF_MAX(depth, 1);
}

void hf_lock_await_news(void)
{
    /* News that is not yet spread may be the caller's own. */
    if (hf_news) {
        spread_news();
        return;
    }
    uint32_t seen = news_count;
    awaiting_news++;
    pthread_mutex_unlock(&mutex);
    while (news_count == seen)
        hf_futex_wait(&news_count, seen, NULL);
    pthread_mutex_lock(&mutex);
    contenders--;
}

bool hf_lock_is_wanted(void)
{
    return atomic_load_explicit(&contenders, memory_order_relaxed) > 0;
}
