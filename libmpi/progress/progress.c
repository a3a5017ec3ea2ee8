#include "libmpi/progress/progress.h"

#include <assert.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>

#include "libmpi/base/profile.h"
#include "libmpi/base/settings.h"
#include "libmpi/base/statistics.h"
#include "libmpi/progress/progress_thread.h"

enum {
    POLLER_LIMIT = 16,
    POLLS_BETWEEN_CLOCK_READS = 128,
    OWN_POLLS = 1024,
    OWN_POLLS_OF_SOCKETS = 32,
    POLLS_BETWEEN_SHARES = 16,
    FEW_BUSY_POLLS = 8,
    FIRST_NAP_MS = 1,
    NAP_MS = 500,
    BRIEF_SPIN_NS = 400 * 1000,
    LOOK_NS = 100 * 1000,

    TESTS_BETWEEN_CLOCK_READS = 32,
};

void (*_Atomic hf_progress_visitor)(bool polling);
enum hf_poll_kind hf_poll_kind;

static struct hf_poller pollers[POLLER_LIMIT];
static size_t poller_count;
static void (*_Atomic socket_sleep)(int timeout_ms);
static void (*on_long_wait)(const struct hf_wait *wait);
static struct hf_wait *followers;
static int daemon_answers_expected;
static bool has_leader, napping, last_wait_was_long;
static _Thread_local struct hf_wait *led_here;

void hf_progress_add(const struct hf_poller *poller)
{
    /* Ignore a poller that is already registered. A process that is restored from a snapshot starts its transports
     * again, and they register their pollers a second time. */
    for (size_t i = 0; i < poller_count; i++)
        if (pollers[i].poll == poller->poll)
            return;
    assert(poller_count < POLLER_LIMIT);
    pollers[poller_count++] = *poller;
}

void hf_progress_sleep_with(void (*sleep)(int timeout_ms))
{
    socket_sleep = sleep;
    /* Another thread may be asleep in the earlier way. */
    hf_mailbox_wake(hf_state.control_block, hf_state.mailbox_index, hf_state.doorbells);
}

void hf_progress_on_long_wait(void (*listener)(const struct hf_wait *wait))
{
    on_long_wait = listener;
}

void hf_progress_expect_daemon(bool expected)
{
    daemon_answers_expected += expected ? 1 : -1;
}

bool hf_progress_awaits_daemon(void)
{
    return daemon_answers_expected;
}

static inline bool poll_all(enum hf_poll_kind kind)
{
    bool happened = false;
    hf_poll_kind = kind;
    hf_progress_thread_yield();
    for (size_t i = 0; i < poller_count; i++)
        happened |= pollers[i].poll();
    hf_news |= happened;
    return happened;
}

bool hf_progress(void)
{
    return poll_all(HF_POLL_IN_WAIT);
}

static void prepare_to_sleep(enum hf_sleep how)
{
    for (size_t i = 0; i < poller_count; i++)
        if (pollers[i].before_sleep)
            pollers[i].before_sleep();
    atomic_store_explicit(&hf_state.mailbox->sleep, how, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst);
}

bool hf_progress_in_background(void)
{
    bool happened = false;
    prepare_to_sleep(HF_ASLEEP_ON_DOORBELL);
    hf_poll_kind = HF_POLL_IN_BACKGROUND;
    for (size_t i = 0; i < poller_count; i++)
        happened |= pollers[i].poll();
    if (happened)
        atomic_store_explicit(&hf_state.mailbox->sleep, HF_AWAKE, memory_order_relaxed);
    hf_news |= happened;
    return happened;
}

bool hf_progress_is_led(void)
{
    return has_leader || napping;
}

static void give_way(void)
{
    int depth = hf_lock_suspend();
    sched_yield();
    hf_lock_resume(depth);
}

static void admit_visitor(bool polling)
{
    void (*visitor)(bool) = atomic_load_explicit(&hf_progress_visitor, memory_order_relaxed);
    if (HF_UNLIKELY(visitor))
        visitor(polling);
}

/* Runs the checks for long waits (`on_long_wait`) in a program that loops on MPI_Test or the like, at most once a
 * second. It uses the clock rather than a count of polls, since the program may sleep between its tests. */
static void look_into_polling(void)
{
    static time_t last_s;
    time_t now_s = time(NULL);
    if (now_s == last_s || !on_long_wait)
        return;
    last_s = now_s;
    on_long_wait(NULL);
}

void hf_progress_once(void)
{
    static unsigned polls;
    if (HF_UNLIKELY(++polls % TESTS_BETWEEN_CLOCK_READS == 0))
        look_into_polling();
    if (poll_all(HF_POLL_IN_TEST) || !hf_state.control_block)
        return;
    admit_visitor(true);
    if (HF_UNLIKELY(hf_profile.is_on))
        hf_profile_polled_in_vain();
    if (hf_is_oversubscribed() || daemon_answers_expected)
        give_way();
}

static struct hf_waiting describe(const struct hf_wait *wait)
{
    struct hf_waiting waiting = {
        .began_ns = wait->began_ns, .since_ns = wait->idle_since_ns, .proc = -1, .tag = MPI_ANY_TAG};
    if (wait->subject && wait->subject->class->describe)
        wait->subject->class->describe(wait->subject, &waiting);
    return waiting;
}

static void fall_idle(struct hf_wait *wait)
{
    if (wait->idle_since_ns)
        return;
    wait->idle_since_ns = hf_now_ns();
    if (hf_profile.is_on)
        wait->awaited_proc = describe(wait).proc;
}

static void end_idleness(struct hf_wait *wait)
{
    /* A receive from any source has its peer only now. */
    if (hf_profile.is_on)
        hf_profile_waited(wait->idle_since_ns, wait->awaited_proc < 0 ? describe(wait).proc : wait->awaited_proc);
    hf_state.mailbox->waiting.since_ns = wait->idle_since_ns = wait->naps = 0;
}

static void note_wait(struct hf_wait *wait)
{
    wait->began_ns = wait->began_ns ? wait->began_ns : wait->idle_since_ns;
    struct hf_waiting waiting = describe(wait);
    strncpy(waiting.call, hf_state.call, sizeof waiting.call - 1);
    waiting.context += waiting.context ? hf_context_shift() : 0;
    waiting.proc = waiting.proc < 0 ? waiting.proc : (int32_t)((uint32_t)waiting.proc + hf_state.proc_shift);
    hf_state.mailbox->waiting = waiting;
    admit_visitor(false);
}

static enum hf_sleep way_of_sleeping(void)
{
    return socket_sleep ? HF_ASLEEP_ON_DOORBELL : HF_ASLEEP_ON_FUTEX;
}

static void announce_sleep(struct hf_wait *wait)
{
    note_wait(wait);
    prepare_to_sleep(way_of_sleeping());
    wait->drowsy = true;
}

static void cancel_sleep(struct hf_wait *wait)
{
    if (wait->drowsy)
        atomic_store_explicit(&hf_state.mailbox->sleep, HF_AWAKE, memory_order_relaxed);
    wait->drowsy = false;
}

/* Sleeps until this process is woken or the timeout passes. The thread counts as inside the library meanwhile
 * (hf_gate_enter), so no snapshot is taken of it asleep on its mailbox, which a restore would replace. */
static void sleep_until_woken(int timeout_ms)
{
    /* Some programs look for EINTR in errno even after a call that has succeeded. */
    int saved_errno = errno;
    hf_gate_enter();
    _Atomic uint32_t *sleep = &hf_state.mailbox->sleep;
    if (!socket_sleep)
        hf_futex_wait(sleep, HF_ASLEEP_ON_FUTEX, &(struct timespec){.tv_nsec = timeout_ms * 1000000L});
    else if (atomic_load(sleep))
        socket_sleep(timeout_ms);
    hf_gate_leave();
    errno = saved_errno;
}

static void nap(struct hf_wait *wait)
{
    int timeout_ms = wait->naps++ || hf_is_oversubscribed() ? NAP_MS : FIRST_NAP_MS;
    const char *call = hf_state.call;
    uint64_t start_ns = hf_now_ns();
    napping = true;
    int depth = hf_lock_suspend();
    sleep_until_woken(timeout_ms);
    hf_lock_resume(depth);
    napping = false;
    /* Take polling back from the progress thread, which may have started to poll during the sleep. If this thread polls
     * on behalf of other waiting threads (`leads`), hf_wait_end does this later instead. */
    if (!wait->leads)
        hf_progress_thread_yield();
    hf_state.call = call;
    hf_statistics.sleeps++;
    hf_statistics.sleep_ns += HF_MAX(hf_now_ns(), start_ns) - start_ns;
    /* A sender that wakes this process clears the sleep flag, so a flag that is still set means a timeout. After a
     * wake-up, reset `naps` so that the next sleep is short again, in case a sender misses the newly set flag. After a
     * long sleep that timed out, call `on_long_wait` for every waiting thread. */
    if (!atomic_load(&hf_state.mailbox->sleep)) {
        wait->drowsy = false;
        wait->naps = 0;
    } else if (timeout_ms == NAP_MS && on_long_wait) {
        on_long_wait(wait);
        for (const struct hf_wait *follower = followers; follower; follower = follower->next_follower)
            on_long_wait(follower);
    }
}

/* Whether a wait that has spun briefly should go on. Ranks seldom arrive together, and waking one takes as long as many
 * messages. But a rank sleeps if its last wait outlasted the spinning, or if another thread wants its core. */
static bool may_spin_on(struct hf_wait *wait, uint64_t now)
{
    if (now < wait->next_look_ns)
        return true;
    note_wait(wait);
    if (last_wait_was_long || now - wait->began_ns >= (uint64_t)hf_settings.sleep_after_us * 1000)
        return false;
    struct rusage usage;
    give_way();
    getrusage(RUSAGE_THREAD, &usage);
    bool is_alone = !wait->next_look_ns || usage.ru_nivcsw == wait->switches;
    wait->switches = usage.ru_nivcsw;
    wait->next_look_ns = is_alone ? now + LOOK_NS : now;
    return is_alone;
}

/* Spins or yields after a poll that found nothing. Returns false when it is time to sleep instead. */
static bool linger(struct hf_wait *wait)
{
    bool shares_core = hf_is_oversubscribed() || daemon_answers_expected;
    wait->idle_polls++;
    /* On a shared core, yield a limited number of times and then sleep. For a short wait, yielding is cheaper than
     * sleeping and being woken. */
    if (shares_core && wait->idle_polls > (unsigned)hf_settings.crowded_yields)
        return false;
    /* Sleep at once if the daemon's answer may involve other nodes (`socket_sleep` is set only on a cluster of
     * several). The answer will be slow, and the daemon needs the core. */
    if (daemon_answers_expected && socket_sleep)
        return false;
    if (shares_core || (hf_state.threaded && hf_lock_is_wanted())) {
        if (HF_UNLIKELY(hf_profile.is_on))
            fall_idle(wait);
        give_way();
        return true;
    }
    if (wait->idle_polls % POLLS_BETWEEN_CLOCK_READS)
        return true;
    fall_idle(wait);
    uint64_t now = hf_now_ns();
    if (now - wait->idle_since_ns >= BRIEF_SPIN_NS)
        return may_spin_on(wait, now);
    if (now - wait->idle_since_ns > (uint64_t)hf_settings.yield_after_us * 1000)
        give_way();
    return now - wait->idle_since_ns < (uint64_t)hf_settings.sleep_after_us * 1000;
}

static void follow(struct hf_wait *wait)
{
    uint64_t since_ns = HF_UNLIKELY(hf_profile.is_on) && !wait->idle_since_ns ? hf_now_ns() : 0;
    wait->next_follower = followers;
    followers = wait;
    hf_lock_await_news(wait->narrow ? &wait->subject->complete : NULL);
    struct hf_wait **place = &followers;
    while (*place != wait)
        place = &(*place)->next_follower;
    *place = wait->next_follower;
    if (since_ns)
        hf_profile_waited(since_ns, describe(wait).proc);
}

/* Chooses this thread's role when several threads may be waiting, and returns whether it now polls for all of them. One
 * thread (the leader) polls while the others (followers) sleep. But every thread first polls for itself for a while, so
 * that a quick answer costs no context switch. */
static bool take_part(struct hf_wait *wait)
{
    if (wait->idle_polls < (socket_sleep ? OWN_POLLS_OF_SOCKETS : OWN_POLLS) && !hf_is_oversubscribed() &&
        !daemon_answers_expected) {
        if (++wait->idle_polls % POLLS_BETWEEN_SHARES == 0)
            hf_lock_share();
        return false;
    }
    wait->involved = true;
    if (has_leader) {
        follow(wait);
        return false;
    }
    wait->idle_polls = 0;
    led_here = wait;
    return has_leader = wait->leads = true;
}

void hf_wait_step(struct hf_wait *wait)
{
    if (hf_progress()) {
        if (HF_UNLIKELY(wait->idle_since_ns)) {
            cancel_sleep(wait);
            end_idleness(wait);
        }
        wait->idle_polls = 0;
        /* Just releasing the lock would not let in a thread that sleeps on it, if this one goes on for long. */
        if (HF_UNLIKELY(hf_state.threaded))
            (++wait->busy_polls > FEW_BUSY_POLLS && hf_lock_is_wanted() ? give_way : hf_lock_share)();
        return;
    }
    if (HF_UNLIKELY(hf_state.threaded) && !wait->leads && !take_part(wait))
        return;
    if (wait->drowsy) {
        nap(wait);
    } else if (!linger(wait)) {
        fall_idle(wait);
        /* Set the sleep flag, but do not sleep until the next step. The caller checks its condition and polls once more
         * before then, so no wake-up is lost. */
        announce_sleep(wait);
    }
}

void hf_wait_end(struct hf_wait *wait)
{
    cancel_sleep(wait);
    if (wait->idle_since_ns)
        end_idleness(wait);
    if (wait->began_ns)
        last_wait_was_long = hf_now_ns() - wait->began_ns > (uint64_t)hf_settings.sleep_after_us * 1000;
    if (wait->leads) {
        has_leader = false;
        led_here = NULL;
        hf_progress_thread_yield();
    }
    /* If this thread was polling for the other waiting threads, or may have been woken to do so, wake one of them to
     * take over. */
    if (wait->involved && !has_leader)
        hf_lock_rouse_one();
}

void hf_progress_hand_over(void)
{
    struct hf_wait *wait = led_here;
    if (wait) {
        hf_wait_end(wait);
        wait->leads = false;
    } else if (!has_leader) {
        hf_lock_rouse_one();
    }
}
