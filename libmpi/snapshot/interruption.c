#include "libmpi/snapshot/interruption.h"

#include <errno.h>
#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "libmpi/snapshot/proc_fs.h"

enum { NS_PER_MS = 1000 * 1000, NS_PER_S = 1000 * NS_PER_MS, LONGEST_S = 1 << 30 };

/* The timeout of the system call that this thread last restarted. A restarted call is given `left` or `left_ms` as its
 * timeout. That is how it is recognized if it is interrupted again, so that it can keep its deadline. */
static _Thread_local struct {
    int64_t deadline_ns;
    struct timespec left;
    int left_ms;
} timeout __attribute__((tls_model("initial-exec")));

static int64_t nanoseconds_of(const struct timespec *time)
{
    return HF_MIN(time->tv_sec, LONGEST_S) * NS_PER_S + time->tv_nsec;
}

static struct timespec timespec_of(int64_t ns)
{
    return (struct timespec){HF_MAX(ns, 0) / NS_PER_S, HF_MAX(ns, 0) % NS_PER_S};
}

static int64_t monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return nanoseconds_of(&now);
}

struct hf_sighting hf_thread_sight(pid_t id)
{
    char text[256], *at = text;
    hf_read_own(text, sizeof text, "task/%d/syscall", id);
    struct hf_sighting sighting = {*at >= '0' && *at <= '9' ? strtol(at, &at, 10) : -1, 0, 0};
    /* After the system call's number, the file has six arguments, the stack pointer and the program counter. Keep the
     * last two. */
    for (int i = 0; sighting.number >= 0 && i < 8; i++) {
        sighting.sp = sighting.pc;
        sighting.pc = strtoul(at, &at, 16);
    }
    return sighting;
}

struct hf_interruption hf_interruption_begin(void *context, struct hf_sighting sighting)
{
    struct hf_registers registers = hf_registers_of(context);
    long number = *registers.result == -EINTR ? hf_call_before(registers.pc) : -1;
    if (*registers.result == -EINTR && number < 0 && sighting.pc == registers.pc && sighting.sp == registers.sp)
        number = sighting.number;
    return (struct hf_interruption){number == SYS_close ? -1 : number, monotonic_ns()};
}

/* Replaces a call's relative timeout with the time that remains. `rest` is where the kernel wrote that time, or NULL if
 * the call does not report it. With NULL, the full timeout is counted from the call's first interruption. */
static void shorten(long *argument, const struct timespec *rest, int64_t now_ns)
{
    const struct timespec *given = (const struct timespec *)*argument;
    if (!given)
        return;
    if (given != &timeout.left)
        timeout.deadline_ns = now_ns + nanoseconds_of(rest ? rest : given);
    timeout.left = timespec_of(timeout.deadline_ns - now_ns);
    *argument = (long)&timeout.left;
}

static void shorten_ms(long *argument, int64_t now_ns)
{
    int given = (int)*argument;
    if (given <= 0 || given == INT32_MAX)
        return;
    /* Set a deadline unless this is a call that was restarted before. The extra 1 ms makes `left_ms` differ from the
     * program's own timeout, so that the program's next call is not mistaken for a restarted one. */
    if (given != timeout.left_ms || timeout.deadline_ns + NS_PER_S < now_ns)
        timeout.deadline_ns = now_ns + ((int64_t)given + 1) * NS_PER_MS;
    *argument = timeout.left_ms = (int)((HF_MAX(timeout.deadline_ns - now_ns, 0) + NS_PER_MS - 1) / NS_PER_MS);
}

/* Moves an absolute deadline back by as much as the monotonic clock has gone back, which may happen in a restore on
 * another node. */
static void rebase(const long *argument, int64_t shift_ns)
{
    struct timespec *deadline = (struct timespec *)*argument;
    if (deadline && shift_ns < 0 && deadline->tv_sec < LONGEST_S)
        *deadline = timespec_of(nanoseconds_of(deadline) + shift_ns);
}

static void adjust_timeout(long number, long *const *arguments, int64_t now_ns, int64_t shift_ns)
{
    switch (number) {
    case SYS_nanosleep:
        shorten(arguments[0], (const void *)*arguments[1], now_ns);
        break;
    case SYS_clock_nanosleep:
        if (!(*arguments[1] & TIMER_ABSTIME))
            shorten(arguments[2], (const void *)*arguments[3], now_ns);
        else if ((int)*arguments[0] == CLOCK_MONOTONIC)
            rebase(arguments[2], shift_ns);
        break;
    case SYS_futex:
        if (((int)*arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT)
            shorten(arguments[3], NULL, now_ns);
        else if (((int)*arguments[1] & ~FUTEX_PRIVATE_FLAG) == FUTEX_WAIT_BITSET)
            rebase(arguments[3], shift_ns);
        break;
    case SYS_rt_sigtimedwait:
        shorten(arguments[2], NULL, now_ns);
        break;
#ifdef SYS_poll
    case SYS_poll:
        shorten_ms(arguments[2], now_ns);
        break;
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        shorten_ms(arguments[3], now_ns);
        break;
    default: /* for select and ppoll, the kernel has already reduced the timeout */
        break;
    }
}

/* Returns whether a signal that the program handles is pending. The program then expects the call to fail with
 * EINTR. */
static bool has_own_signal(void *context)
{
    sigset_t pending;
    sigpending(&pending);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigismember(&pending, number) > 0 && !sigismember(&((ucontext_t *)context)->uc_sigmask, number) &&
            !sigaction(number, NULL, &action) && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN)
            return true;
    }
    return false;
}

void hf_interruption_end(void *context, struct hf_interruption interruption)
{
    int64_t now_ns = monotonic_ns(), shift_ns = now_ns - interruption.began_ns;
    timeout.deadline_ns += shift_ns;
    if (interruption.number < 0 || has_own_signal(context))
        return;
    adjust_timeout(interruption.number, hf_registers_of(context).arguments, now_ns, shift_ns);
    hf_call_again(context, interruption.number);
}
