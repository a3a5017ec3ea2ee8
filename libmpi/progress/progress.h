/* Progress and waiting. All asynchronous work is done by pollers. A wait spins briefly, then sleeps until a peer, a
 * notice from the daemon or another thread wakes it. */
#pragma once

#include "libmpi/base/request.h"

struct hf_poller {
    /* Returns whether anything happened. It must not wait. */
    bool (*poll)(void);
    /* Optional: the process is about to sleep, and is polled once more after this. */
    void (*before_sleep)(void);
    /* It may run the program's own code, so only the program's threads call it. */
    bool calls_program;
};

void hf_progress_add(const struct hf_poller *poller);

/* For the transport that has sockets: sleeps on those and on this mailbox's doorbell. It is called without the lock. */
void hf_progress_sleep_with(void (*sleep)(int timeout_ms));

struct hf_wait;

/* For checks that would cost too much on every wait. `listener` is called for each thread's wait, or with NULL for a
 * program that polls. */
void hf_progress_on_long_wait(void (*listener)(const struct hf_wait *wait));

bool hf_progress(void);

/* For the progress thread: sets the mailbox's sleep flag, and polls. If anything happened, clears the flag again. */
bool hf_progress_in_background(void);

/* Whether one of the program's threads is the leader: it is in a wait, and polls for all. */
bool hf_progress_is_led(void);

/* One poll for a call that the user repeats, such as MPI_Test. It gives way to others if nothing happened. */
void hf_progress_once(void);

/* Set while `holdfast why` inspects this process. It is called, under the lock, when a poll by the program has found
 * nothing or the program is about to sleep. */
extern void (*_Atomic hf_progress_visitor)(bool polling) __attribute__((visibility("hidden")));

struct hf_wait {
    const struct hf_request *subject;
    const MPI_Request *handles; /* the program's own, if it waits for any one of these */
    struct hf_wait *next_follower;
    unsigned idle_polls, naps;
    int handle_count;
    uint64_t began_ns, idle_since_ns;
    bool narrow;   /* only the subject's completion or a fault can end it */
    bool drowsy;   /* has set the mailbox's sleep flag */
    bool leads;    /* is the one thread that polls for those that sleep */
    bool involved; /* has led or followed */
};

void hf_wait_step(struct hf_wait *wait);
void hf_wait_end(struct hf_wait *wait);

/* For a poller that is about to run the program's code, which may block: has another waiting thread poll instead. */
void hf_progress_hand_over(void);

#define HF_WAIT(condition, ...)                    \
    do {                                           \
        struct hf_wait wait_ = {__VA_ARGS__};      \
        while (!(condition))                       \
            hf_wait_step(&wait_);                  \
        if (wait_.idle_since_ns || wait_.involved) \
            hf_wait_end(&wait_);                   \
    } while (0)

/* `request`, or NULL, is what a hung job's report will name. */
#define HF_WAIT_UNTIL(condition, request) HF_WAIT(condition, .subject = (request))

/* Until the request is complete, or `faulted`, which only a fault can make true. Other threads' messages do not wake
 * such a wait. */
#define HF_WAIT_FOR(request, faulted) HF_WAIT((request)->complete || (faulted), .subject = (request), .narrow = true)

/* Brackets a wait for the daemon's answer. Such a wait does not spin, since the daemon needs a core to answer. */
void hf_progress_expect_daemon(bool expected);
bool hf_progress_awaits_daemon(void);

static inline bool hf_is_oversubscribed(void)
{
    return atomic_load_explicit(&hf_state.control_block->oversubscribed, memory_order_relaxed);
}

/* Orders a store that a peer waits for before the load of its sleep flag. With a core for each rank the fence is left
 * out, since it would stall every send. A wake-up can then be missed, so a waiter's first sleep has a short timeout. */
static inline void hf_order_before_wake(void)
{
    if (hf_is_oversubscribed())
        atomic_thread_fence(memory_order_seq_cst);
    else
        atomic_signal_fence(memory_order_seq_cst);
}

/* Call after publishing something in shared memory that the mailbox's owner may be waiting for. */
static inline void hf_wake_mailbox(uint32_t mailbox)
{
    hf_order_before_wake();
    if (HF_UNLIKELY(atomic_load_explicit(&hf_state.control_block->mailboxes[mailbox].sleep, memory_order_relaxed)))
        hf_mailbox_wake(hf_state.control_block, mailbox, hf_state.doorbells);
}
