#include "libmpi/base/lock.h"

#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "proto/base/list.h"

/* A thread that sleeps in an MPI wait while another thread does the polling. */
struct follower {
    struct hf_list link;
    const bool *complete;
    uint32_t bit; /* its bit in the futex's wake mask; followers may share a bit, which only costs needless wake-ups */
    _Atomic bool roused;
};

/* hf_lock_suspend packs two nesting depths into its result: the lock's in the low DEPTH_BITS bits, and the snapshot
 * gate's (gate.h) in the bits above. */
enum { DEPTH_BITS = 16 };

bool hf_locking, hf_news, hf_alarm;
_Atomic unsigned hf_calling_threads;

static pthread_mutex_t mutex = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
static struct hf_list followers = HF_LIST_INIT(followers);
static uint32_t to_wake;
static _Atomic uint32_t rousings;
static _Atomic int contenders;
static void (*deferred)(void);
static bool (*keeps_locking)(void);
static int suspended; /* how many calls are between hf_lock_suspend and hf_lock_resume */
static _Thread_local bool has_called __attribute__((tls_model("initial-exec")));
static _Thread_local int held __attribute__((tls_model("initial-exec")));

static void take(void)
{
    if (!pthread_mutex_trylock(&mutex))
        return;
    contenders++;
    pthread_mutex_lock(&mutex);
    contenders--;
}

static void rouse(struct follower *follower)
{
    hf_list_remove(&follower->link);
    /* Count the thread as waiting for the lock even before it wakes. Otherwise a thread that spins with the lock held
     * would see no reason to release it, and would starve the woken thread. */
    contenders++;
    to_wake |= follower->bit;
    follower->roused = true;
}

static void spread_news(void)
{
    if (!hf_news)
        return;
    HF_LIST_EACH (follower, &followers, struct follower, link)
        if (hf_alarm || !follower->complete || *follower->complete)
            rouse(follower);
    hf_news = hf_alarm = false;
    if (hf_state.mailbox && atomic_load_explicit(&hf_state.mailbox->sleep, memory_order_relaxed))
        hf_mailbox_wake(hf_state.control_block, hf_state.mailbox_index, hf_state.doorbells);
}

/* Unlocks the mutex, and then wakes the sleeping threads that rouse() has marked. If they were woken first, one could
 * preempt this thread and at once block on the mutex. */
static void let_go(void)
{
    if (hf_state.threaded)
        spread_news();
    uint32_t bits = to_wake;
    to_wake = 0;
    pthread_mutex_unlock(&mutex);
    if (bits) {
        rousings++;
        syscall(SYS_futex, &rousings, FUTEX_WAKE_BITSET_PRIVATE, INT_MAX, NULL, NULL, bits);
    }
}

void hf_lock_acquire(void)
{
    if (!held++)
        take();
}

bool hf_lock_try(void)
{
    held = !pthread_mutex_trylock(&mutex);
    return held;
}

void hf_lock_enter(void)
{
    hf_lock_acquire();
    /* Another thread may have cleared `hf_locking` since hf_lock tested it. If so, release the lock now, because
     * hf_unlock will not. This race exists at every thread level, since any thread may call MPI_Initialized. */
    if (HF_UNLIKELY(!hf_locking))
        hf_lock_release();
}

void hf_lock_release(void)
{
    /* Unlock only when the outermost hold ends. `held` is 0, and there is nothing to unlock, if the MPI call began
     * before locking was turned on. */
    if (held == 1)
        let_go();
    /* Decrement `held` only after the unlock. Otherwise an MPI_Abort in a signal handler could try to lock the mutex
     * that this thread still holds, and deadlock. */
    if (held)
        held--;
}

void hf_lock_defer(void (*work)(void))
{
    deferred = work;
}

static void forget_thread(HF_UNUSED void *value)
{
    hf_calling_threads--;
}

static void count_thread(void)
{
    static pthread_key_t key;
    static bool has_key;
    has_key = has_key || !pthread_key_create(&key, forget_thread);
    if (has_key)
        pthread_setspecific(key, &key);
    has_called = true;
    hf_calling_threads++;
}

void hf_lock_leave(void)
{
    if (HF_UNLIKELY(!has_called) && held)
        count_thread();
    if (held == 1 && HF_UNLIKELY(deferred)) {
        void (*work)(void) = deferred;
        deferred = NULL;
        work();
    }
    if (held == 1 && keeps_locking && !keeps_locking() && !suspended) {
        keeps_locking = NULL;
        hf_locking = hf_state.threaded;
    }
    hf_lock_release();
}

bool hf_lock_is_held(void)
{
    return held;
}

void hf_lock_give_back(void)
{
    held = 1;
    hf_lock_release();
}

static void turn_on(void)
{
    if (hf_locking)
        return;
    hf_lock_acquire();
    hf_locking = true;
}

void hf_lock_enable(void)
{
    if (hf_state.threaded)
        return;
    turn_on();
    hf_state.threaded = true;
}

void hf_lock_while(bool (*is_needed)(void))
{
    turn_on();
    keeps_locking = is_needed;
}

/* Resets the mutex after a fork: if another thread held it, that thread does not exist in the child to unlock it. */
static void free_in_child(void)
{
    if (!held)
        mutex = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(NULL, NULL, free_in_child);
}

int hf_lock_suspend(void)
{
    int depth = held | (int)hf_gate_depth << DEPTH_BITS;
    if (held) {
        suspended++;
        held = 1;
        hf_lock_release();
    }
    atomic_signal_fence(memory_order_seq_cst);
    hf_gate_depth = 0;
    return depth;
}

static void pass_gate(unsigned depth)
{
    if (depth)
        hf_gate_enter();
    hf_gate_depth = depth;
}

void hf_lock_resume(int depth)
{
    pass_gate((unsigned)depth >> DEPTH_BITS);
    if (!(depth %= 1 << DEPTH_BITS)) {
        if (HF_UNLIKELY(hf_locking))
            hf_lock_enter();
        return;
    }
    held = depth;
    take();
    suspended--;
}

void hf_lock_await_news(const bool *complete)
{
    static unsigned turn;

    struct follower follower = {.complete = complete, .bit = 1u << turn++ % 32};
    hf_list_append(&followers, &follower.link);
    int depth = held;
    unsigned gate_depth = hf_gate_depth;
    let_go();
    held = 0;
    hf_gate_depth = 0;
    for (uint32_t seen = rousings; !follower.roused; seen = rousings)
        syscall(SYS_futex, &rousings, FUTEX_WAIT_BITSET_PRIVATE, seen, NULL, NULL, follower.bit);
    pass_gate(gate_depth);
    held = depth;
    pthread_mutex_lock(&mutex);
    contenders--;
}

void hf_lock_rouse_one(void)
{
    struct follower *oldest = HF_LIST_FIRST(&followers, struct follower, link);
    if (oldest)
        rouse(oldest);
}

void hf_lock_share(void)
{
    if (!hf_lock_is_wanted() && hf_list_empty(&followers)) {
        spread_news();
        return;
    }
    hf_lock_resume(hf_lock_suspend());
}

bool hf_lock_is_wanted(void)
{
    return atomic_load_explicit(&contenders, memory_order_relaxed) > 0;
}
