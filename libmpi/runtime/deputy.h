/* The library's thread as the program's deputy: it makes progress while no thread of the program's does, so that
 * while the program computes its sends leave, and others can reach its windows.
 *
 * While the program polls, the deputy only looks in now and then, and takes no lock. Once a whole look has passed
 * without a poll it goes on duty, and sleeps until something arrives. The program's next poll dismisses it. */
#pragma once

#include "libmpi/runtime/error.h"
#include "libmpi/runtime/state.h"

enum hf_deputy_state {
    HF_DEPUTY_DISMISSED,
    HF_DEPUTY_LOOKING,
    HF_DEPUTY_ON_DUTY,
    HF_DEPUTY_PARKED, /* a thread of the program's is asleep in a wait, and will be woken for whatever arrives */
};

extern _Atomic enum hf_deputy_state hf_deputy_state __attribute__((visibility("hidden")));

/* Counts those who need the deputy. The first turns the lock on for good. */
int hf_deputy_hire(void);
void hf_deputy_let_go(void);

void hf_deputy_toggle_errand(bool *errand);

/* For work that must go on even if the program makes no further call. `*errand` starts as false, and follows `pending`.
 * The lock is on only while there are errands, and the deputy is woken only if a call returns with some. */
static inline void hf_deputy_errand(bool *errand, bool pending)
{
    if (HF_UNLIKELY(*errand != pending))
        hf_deputy_toggle_errand(errand);
}

/* For a transport: a descriptor that is readable when its poller has work. */
void hf_deputy_watch(int fd);

/* Before the thread starts: it is to call `serve`, without the lock, whenever `fd` is readable, until that fails. */
void hf_deputy_serve(int fd, bool (*serve)(int fd));

void hf_deputy_dismiss_now(void);

/* For progress: the program has polled, or has ended a wait. */
static inline void hf_deputy_dismiss(void)
{
    if (HF_UNLIKELY(atomic_load_explicit(&hf_deputy_state, memory_order_relaxed)))
        hf_deputy_dismiss_now();
}

/* For the lifeline, whose thread this is. `hf_deputy_run` returns poll's events once `watched` has hung up. */
int hf_deputy_prepare(void);
int hf_deputy_run(int watched);
