#include "libmpi/client/crash.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libmpi/base/stack.h"
#include "libmpi/client/helper.h"
#include "libmpi/client/messages.h"

enum {
    /* The crash may have left a lock held that the report needs. The process then dies without one, after this long. */
    REPORT_LIMIT_S = 10,
    SPARE_STACK_BYTES = 128 * HF_KIB,
};

static const struct {
    int number;
    const char *name;
} signals[] = {{SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"}, {SIGFPE, "SIGFPE"}, {SIGILL, "SIGILL"}, {SIGABRT, "SIGABRT"}};

static bool tells_daemon;
static _Atomic pid_t reporter;
static siginfo_t first_signal;
static struct hf_stack stack;

static char program[PATH_MAX], *argv[HF_STACK_DEPTH + 2] = {program};

__attribute__((no_sanitize("address", "thread"))) static int execute(void *output)
{
    dup2(*(int *)output, STDOUT_FILENO);
    return execve(program, argv, (char *[]){NULL});
}

/* Runs holdfast-symbols, and gives its output with a frame on each line. */
static void describe(char text[HF_CRASH_TEXT_BYTES])
{
    static char locations[HF_STACK_DEPTH][HF_LOCATION_BYTES];
    static _Alignas(16) char child_stack[32 * HF_KIB];
    int ends[2];
    for (size_t i = 0; i < stack.depth; i++)
        hf_location_of(stack.frames[i], argv[i + 1] = locations[i]);
    if (!hf_helper_path(HF_SYMBOLS_PROGRAM, program) || pipe2(ends, O_CLOEXEC))
        return;
    /* fork would run the program's handlers, and fail if its memory is large. AddressSanitizer's vfork crashes on a
     * signal stack. */
    clone(execute, child_stack + sizeof child_stack, CLONE_VM | CLONE_VFORK | SIGCHLD, &ends[1]);
    close(ends[1]);
    size_t length = 0;
    for (ssize_t got; (got = read(ends[0], text + length, HF_CRASH_TEXT_BYTES - 1 - length)) > 0;)
        length += (size_t)got;
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = '\n';
}

static void report(const siginfo_t *info)
{
    static char cause[64], text[HF_CRASH_TEXT_BYTES];
    size_t at = 0;
    while (signals[at].number != info->si_signo)
        at++;
    if (info->si_code > 0 && (info->si_signo == SIGSEGV || info->si_signo == SIGBUS))
        snprintf(cause, sizeof cause, "%s at address %#lx", signals[at].name, (unsigned long)info->si_addr);
    else
        snprintf(cause, sizeof cause, "%s", signals[at].name);
    describe(text);
    if (!*text)
        return;
    /* After MPI_Finalize, the program may have closed the connection and opened a file in its place. */
    if (tells_daemon && !hf_state.is_forked_child && !hf_state.mailbox->may_exit) {
        hf_daemon_send_short(HF_RANK_REQUEST(CRASH, .crash = HF_MESSAGE(Crash, crash, .cause = cause, .stack = text)));
        return;
    }
    static char whole[HF_CRASH_TEXT_BYTES + 128];
    int length = snprintf(whole, sizeof whole, "holdfast: rank %d got %s, in:\n%s", hf_world_rank(), cause, text);
    (void)!write(STDERR_FILENO, whole, (size_t)length);
}

/* Any later signal of the kind, in the reporting thread, ends the report. */
static void limit_report(int number)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = number, ._sigev_un._tid = gettid()};
    int timer;
    if (!syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer))
        syscall(SYS_timer_settime, timer, 0, &(struct itimerspec){.it_value.tv_sec = REPORT_LIMIT_S}, NULL);
}

static void on_crash(int number, siginfo_t *info, HF_UNUSED void *context)
{
    static volatile sig_atomic_t is_unwinding;
    pid_t first = 0;
    if (atomic_compare_exchange_strong(&reporter, &first, gettid())) {
        first_signal = *info;
        limit_report(number);
        is_unwinding = true;
        hf_stack_of_interrupted(&stack);
        is_unwinding = false;
        report(info);
    } else if (first != gettid()) {
        for (;;)
            pause();
    } else if (is_unwinding) {
        /* The unwinder has met a damaged frame, so the ones before it are all that there is. */
        is_unwinding = false;
        report(&first_signal);
    }
    /* The signal arrives again when this handler returns, so that a core file shows the crash and not the handler. */
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, first_signal.si_signo);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    signal(first_signal.si_signo, SIG_DFL);
    syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), first_signal.si_signo, &first_signal);
}

void hf_crash_reports_start(bool is_told_to_daemon)
{
    struct sigaction action = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER}, present;
    tells_daemon = is_told_to_daemon;
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < HF_COUNT_OF(signals); i++)
        sigdelset(&action.sa_mask, signals[i].number);
    for (size_t i = 0; i < HF_COUNT_OF(signals); i++)
        if (!sigaction(signals[i].number, NULL, &present) && present.sa_handler == SIG_DFL)
            sigaction(signals[i].number, &action, NULL);
    /* A thread whose stack has overflowed needs another for the handler. */
    static char spare[SPARE_STACK_BYTES];
    stack_t own;
    if (!sigaltstack(NULL, &own) && own.ss_flags & SS_DISABLE)
        sigaltstack(&(stack_t){.ss_sp = spare, .ss_size = sizeof spare}, NULL);
}
