/* Progress and waiting. All asynchronous work is done by pollers, which are callbacks that hf_progress runs. A wait
 * spins briefly, then sleeps until a peer, a notice from the daemon or another thread wakes it. */
#pragma once

#include "libmpi/base/request.h"

struct hf_poller {
    /* Does any pending work without waiting, and returns whether there was some. */
    bool (*poll)(void);
    /* Optional: called when the process is about to sleep. `poll` is called once more between this and the sleep. */
    void (*before_sleep)(void);
};

/* On whose behalf the pollers are being called. */
extern enum hf_poll_kind {
    HF_POLL_IN_WAIT,
    HF_POLL_IN_TEST,      /* MPI_Test or the like, which the program may repeat at once */
    HF_POLL_IN_BACKGROUND /* the progress thread, which must not run the program's code */
} hf_poll_kind __attribute__((visibility("hidden")));

void hf_progress_add(const struct hf_poller *poller);

/* Makes waits sleep by calling `sleep`, instead of on the futex. `sleep` is called without the lock. It must return
 * when one of the transport's sockets, or the eventfd that wakes this rank (its doorbell), becomes readable. */
void hf_progress_sleep_with(void (*sleep)(int timeout_ms));

struct hf_wait;

/* Registers `listener`, which makes checks that would cost too much in every wait. After a long sleep with no wake-up,
 * it is called once with each waiting thread's hf_wait. In a program that loops on MPI_Test or the like, it is called
 * with NULL about once a second. */
void hf_progress_on_long_wait(void (*listener)(const struct hf_wait *wait));

bool hf_progress(void);

/* Polls once from the progress thread, and returns whether anything happened. If nothing did, it leaves this rank's
 * sleep flag set, which asks senders to wake the process. */
bool hf_progress_in_background(void);

/* Whether one of the program's threads is blocked in an MPI call and will handle whatever arrives, so that the progress
 * thread need not poll. */
bool hf_progress_is_led(void);

/* Polls once, for a call that the user repeats, such as MPI_Test. It may yield the core if nothing happened. */
void hf_progress_once(void);

/* A hook that is set while `holdfast why` inspects this process. It is called under the lock, when a poll by the
 * program has found nothing (`polling` is true) or the program is about to sleep. */
extern void (*_Atomic hf_progress_visitor)(bool polling) __attribute__((visibility("hidden")));

struct hf_wait {
    const struct hf_request *subject;
    const MPI_Request *handles; /* for MPI_Wait and the like: any one of these requests can end the wait */
    struct hf_wait *next_follower;
    unsigned idle_polls, busy_polls, naps;
    int handle_count;
    int32_t awaited_proc; /* for the profile: whom it waited for when it fell idle, or -1 */
    uint64_t began_ns, idle_since_ns;
    uint64_t next_look_ns; /* when to look again whether another thread wants the core; 0 before the first look */
    long switches;         /* how often the thread had lost its core, at the last look */
    bool narrow;           /* only the completion of `subject`, a failure or a revoke can end the wait */
    bool drowsy;           /* the wait is about to sleep, and has set the flag that asks senders to wake this process */
    bool leads;            /* this thread polls on behalf of the other waiting threads, which sleep */
    bool involved;         /* this thread has polled for others, or has slept while another polled */
};

void hf_wait_step(struct hf_wait *wait);
void hf_wait_end(struct hf_wait *wait);

/* Makes another waiting thread take over polling from this one. Call before a poller runs the program's code, which may
 * block. */
void hf_progress_hand_over(void);

static inline void hf_say_waiting(bool is_waiting)
{
    atomic_store_explicit(&hf_state.mailbox->is_waiting, is_waiting, memory_order_relaxed);
}

#define HF_WAIT(condition, ...)                                      \
    do {                                                             \
        if (condition)                                               \
            break;                                                   \
        struct hf_wait wait_ = {__VA_ARGS__};                        \
        hf_say_waiting(true);                                        \
        do                                                           \
            hf_wait_step(&wait_);                                    \
        while (!(condition));                                        \
        hf_say_waiting(false);                                       \
        if (wait_.idle_since_ns || wait_.began_ns || wait_.involved) \
            hf_wait_end(&wait_);                                     \
    } while (0)

/* Waits until `condition` holds. `request`, which may be NULL, is what `holdfast why` reports as awaited. */
#define HF_WAIT_UNTIL(condition, request) HF_WAIT(condition, .subject = (request))

/* Waits until the request is complete or `faulted` holds. `faulted` must depend only on process failures and revokes:
 * while another thread polls, this one is not woken for unrelated messages. */
#define HF_WAIT_FOR(request, faulted) HF_WAIT((request)->complete || (faulted), .subject = (request), .narrow = true)

/* Marks the start (true) or the end (false) of a wait for the daemon. Such a wait yields or sleeps instead of spinning,
 * since the daemon needs a core to answer. */
void hf_progress_expect_daemon(bool expected);
bool hf_progress_awaits_daemon(void);

static inline bool hf_is_oversubscribed(void)
{
    return atomic_load_explicit(&hf_state.control_block->oversubscribed, memory_order_relaxed);
}

/* Orders the store of data that a peer waits for before the load of the flag that says whether the peer is asleep. If
 * each rank has its own core, this is only a compiler barrier, since a real fence would stall every send. A wake-up can
 * then be missed, so a waiter's first sleep has a short timeout. */
static inline void hf_order_before_wake(void)
{
    if (hf_is_oversubscribed())
        atomic_thread_fence(memory_order_seq_cst);
    else
        atomic_signal_fence(memory_order_seq_cst);
}

/* Wakes the rank that owns `mailbox`, if it is asleep. Call after writing something to shared memory that the rank may
 * be waiting for. */
static inline void hf_wake_mailbox(uint32_t mailbox)
{
    hf_order_before_wake();
    if (HF_UNLIKELY(atomic_load_explicit(&hf_state.control_block->mailboxes[mailbox].sleep, memory_order_relaxed)))
        hf_mailbox_wake(hf_state.control_block, mailbox, hf_state.doorbells);
}
