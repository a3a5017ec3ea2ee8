/* One lock guards the whole library, and is taken only while `hf_locking` is set. It is recursive, and is released
 * around every call to the user's code. It is not shared between processes, so another process's death cannot leave it
 * held. */
#pragma once

#include "libmpi/base/gate.h"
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
    hf_gate_enter();
    if (HF_UNLIKELY(hf_locking))
        hf_lock_enter();
}

static inline void hf_unlock(void)
{
    if (HF_UNLIKELY(hf_locking))
        hf_lock_leave();
    hf_gate_leave();
}

bool hf_lock_is_held(void);

/* Releases the lock completely, however many times this thread has taken it. The progress thread uses this after
 * polling for a snapshot. That polling may have turned locking on, which takes the lock an extra time. */
void hf_lock_give_back(void);

/* Arranges for `work` to run when one of the program's threads next returns from an MPI call. `work` runs with the lock
 * held exactly once, so it can release the lock to run the program's code. Only one function can be pending at a time,
 * and `hf_locking` must be set. */
void hf_lock_defer(void (*work)(void));

/* Turns locking on permanently. Call it from inside an MPI call. That call then holds the lock until it returns. */
void hf_lock_enable(void);

/* Turns locking on until `is_needed` returns false. Call it from inside an MPI call. From then on, each MPI call runs
 * `is_needed` just before it returns, with the lock held. */
void hf_lock_while(bool (*is_needed)(void));

/* These release and retake the lock around a callback or a blocking system call, so that other threads can use MPI
 * meanwhile. Pass hf_lock_suspend's result to hf_lock_resume. */
int hf_lock_suspend(void);
void hf_lock_resume(int depth);

/* The number of the program's threads that have completed an MPI call under the lock, and have not exited. */
extern _Atomic unsigned hf_calling_threads __attribute__((visibility("hidden")));

static inline bool hf_has_other_threads(void)
{
    return hf_state.multiple && hf_calling_threads > 1;
}

/* Set this after any event that another thread may be waiting for. The waiting threads are woken when the lock is next
 * released. */
extern bool hf_news __attribute__((visibility("hidden")));

/* Set this along with `hf_news` after an error or failure, to wake even the waiting threads whose requests are not
 * complete. */
extern bool hf_alarm __attribute__((visibility("hidden")));

/* Releases the lock, sleeps until another thread sets `hf_news`, and retakes the lock. If `complete` is not NULL,
 * `hf_news` ends the sleep only if `*complete` or `hf_alarm` is set too. */
void hf_lock_await_news(const bool *complete);

/* Wakes the thread that has slept longest in hf_lock_await_news, if any, when the lock is next released. */
void hf_lock_rouse_one(void);

/* Gives other threads a turn: wakes the waiting threads if `hf_news` is set, and briefly releases the lock if another
 * thread may want it. */
void hf_lock_share(void);

bool hf_lock_is_wanted(void);
