/* The progress thread polls while none of the program's threads does. So sends complete, and other ranks can reach this
 * one's windows, while the program computes.
 *
 * While the program polls, the progress thread only wakes at intervals, without the lock, to see whether the program
 * still does (LOOKING). If a whole interval passes without a poll, the progress thread takes over (POLLING), and sleeps
 * until something arrives. The program's next poll takes polling back (YIELDED). */
#pragma once

#include "libmpi/base/error.h"
#include "libmpi/base/state.h"

enum hf_progress_thread_state {
    HF_PROGRESS_THREAD_YIELDED,
    HF_PROGRESS_THREAD_LOOKING,
    HF_PROGRESS_THREAD_POLLING,
    HF_PROGRESS_THREAD_PARKED, /* a thread of the program is in a wait, and will handle whatever arrives */
};

extern _Atomic enum hf_progress_thread_state hf_progress_thread_state __attribute__((visibility("hidden")));

/* A window that needs the progress thread to serve other ranks calls `acquire` when it opens, and `release` when it
 * closes. The first `acquire` turns on the library's lock for good. */
int hf_progress_thread_acquire(void);
void hf_progress_thread_release(void);

void hf_progress_thread_toggle_errand(bool *errand);

/* Starts (`pending` is true) or ends an errand: work, such as an unfinished send, that must go on even if the program
 * makes no further call. `*errand`, initially false, records whether the caller's errand is pending. While any is, the
 * library takes its lock. The progress thread is woken only if an MPI call returns with an errand pending. */
static inline void hf_progress_thread_errand(bool *errand, bool pending)
{
    if (HF_UNLIKELY(*errand != pending))
        hf_progress_thread_toggle_errand(errand);
}

/* Says that a new errand has `bytes` to move. If that is much, the progress thread takes over as soon as the call has
 * returned, unless the program polls. */
void hf_progress_thread_hurry(size_t bytes);

/* Makes the progress thread wake up and poll when `fd` is readable. A transport passes a descriptor that is readable
 * whenever the transport has work to do. */
void hf_progress_thread_watch(int fd);

/* Makes the progress thread call `serve`, without the lock, whenever `fd` is readable, until `serve` returns false.
 */
void hf_progress_thread_serve(int fd, bool (*serve)(int fd));

/* Makes the progress thread call `task` at the end of the current pass of its loop. Call it from a callback given to
 * hf_progress_thread_serve. Unlike that callback, `task` may replace the descriptors that the thread polls. */
void hf_progress_thread_run_next(void (*task)(void));

/* Forgets the descriptors that the progress thread polls, without closing them. Call it after a restore from a
 * snapshot, when they are no longer valid. */
void hf_progress_thread_forget(void);

void hf_progress_thread_yield_now(void);

/* Takes polling back from the progress thread. Call when the program has polled, or has ended a wait. */
static inline void hf_progress_thread_yield(void)
{
    if (HF_UNLIKELY(atomic_load_explicit(&hf_progress_thread_state, memory_order_relaxed)))
        hf_progress_thread_yield_now();
}

/* These are for client/death_futex.c, which creates the thread. `hf_progress_thread_run` is the thread's main loop. It
 * returns the `revents` of poll(2) when `connection` hangs up, or 0 after `hf_progress_thread_stop`. */
void hf_progress_thread_stop(void);
int hf_progress_thread_prepare(int connection);
int hf_progress_thread_run(void);
