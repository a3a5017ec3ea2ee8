/* The library's thread as the program's progress thread: it makes progress while no thread of the program's does, so
 * that while the program computes its sends leave, and others can reach its windows.
 *
 * While the program polls, the progress thread only looks in now and then, and takes no lock. Once a whole look has
 * passed without a poll it goes on duty, and sleeps until something arrives. The program's next poll dismisses it. */
#pragma once

#include "libmpi/base/error.h"
#include "libmpi/base/state.h"

enum hf_progress_thread_state {
    HF_PROGRESS_THREAD_YIELDED,
    HF_PROGRESS_THREAD_LOOKING,
    HF_PROGRESS_THREAD_POLLING,
    HF_PROGRESS_THREAD_PARKED, /* a thread of the program's is asleep in a wait, and will be woken for whatever arrives
                                */
};

extern _Atomic enum hf_progress_thread_state hf_progress_thread_state __attribute__((visibility("hidden")));

/* Counts those who need the progress thread. The first turns the lock on for good. */
int hf_progress_thread_acquire(void);
void hf_progress_thread_release(void);

void hf_progress_thread_toggle_errand(bool *errand);

/* For work that must go on even if the program makes no further call. `*errand` starts as false, and follows `pending`.
 * The lock is on only while there are errands, and the progress thread is woken only if a call returns with some. */
static inline void hf_progress_thread_errand(bool *errand, bool pending)
{
    if (HF_UNLIKELY(*errand != pending))
        hf_progress_thread_toggle_errand(errand);
}

/* For a transport: a descriptor that is readable when its poller has work. */
void hf_progress_thread_watch(int fd);

/* Before the thread starts: it is to call `serve`, without the lock, whenever `fd` is readable, until that fails. */
void hf_progress_thread_serve(int fd, bool (*serve)(int fd));

void hf_progress_thread_yield_now(void);

/* For progress: the program has polled, or has ended a wait. */
static inline void hf_progress_thread_yield(void)
{
    if (HF_UNLIKELY(atomic_load_explicit(&hf_progress_thread_state, memory_order_relaxed)))
        hf_progress_thread_yield_now();
}

/* For the death futex, whose thread this is. `hf_progress_thread_run` returns poll's events once `watched` has hung up.
 */
int hf_progress_thread_prepare(void);
int hf_progress_thread_run(int watched);
