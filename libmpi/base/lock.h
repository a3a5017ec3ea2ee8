/* One lock guards the whole library, and is taken only while `hf_locking` is set. It is recursive, and is released
 * around every function of the user's. It is private to the process, so no other's death can leave it held. */
#pragma once

#include "libmpi/base/state.h"

/* Whether MPI calls take the lock. It is set for good by `hf_lock_enable`, or for a time by `hf_lock_while`, and
 * changes only under the lock. */
extern bool hf_locking __attribute__((visibility("hidden")));

bool hf_lock_try(void);
void hf_lock_enter(void);
void hf_lock_acquire(void);
void hf_lock_release(void);
void hf_lock_leave(void);

static inline void hf_lock(void)
{
    if (HF_UNLIKELY(hf_locking))
        hf_lock_enter();
}

static inline void hf_unlock(void)
{
    if (HF_UNLIKELY(hf_locking))
        hf_lock_leave();
}

/* Runs `work` when one of the program's threads next leaves the library. The lock is then held at depth 1, so `work`
 * can release it to run the program's code. Only one function can be pending, and the lock must be on. */
void hf_lock_defer(void (*work)(void));

/* Turns the lock on from inside an MPI call, which then holds it. */
void hf_lock_enable(void);

/* Like hf_lock_enable, but only until `is_needed` returns false. Each MPI call checks it on return, under the lock. */
void hf_lock_while(bool (*is_needed)(void));

/* Release and retake the lock around a callback or a blocking system call, so other threads can use MPI meanwhile. */
int hf_lock_suspend(void);
void hf_lock_resume(int depth);

/* How many of the program's living threads have returned from a call that took the lock. */
extern _Atomic unsigned hf_calling_threads __attribute__((visibility("hidden")));

/* Set by any event that another thread may be waiting for. Waiters are woken when the lock is next released. */
extern bool hf_news __attribute__((visibility("hidden")));

/* Set with `hf_news` after an error or failure, to wake even the waiting threads whose requests are not complete. */
extern bool hf_alarm __attribute__((visibility("hidden")));

/* Releases the lock and sleeps until `hf_news` is set. If `complete` is not NULL, sleeps on until `*complete` or
 * `hf_alarm` is set too. */
void hf_lock_await_news(const bool *complete);

/* Wakes the thread that has slept longest in hf_lock_await_news, if any, when the lock is next released. */
void hf_lock_rouse_one(void);

/* Wakes the waiters if `hf_news` is set, and briefly releases the lock if another thread may want it. */
void hf_lock_share(void);

bool hf_lock_is_wanted(void);
