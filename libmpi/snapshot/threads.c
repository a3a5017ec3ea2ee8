#include "libmpi/snapshot/threads.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#if __GLIBC_PREREQ(2, 35)
#include <sys/rseq.h>
#endif

#include "libmpi/base/gate.h"
#include "libmpi/base/state.h"
#include "libmpi/client/snapshots.h"
#include "libmpi/snapshot/interruption.h"
#include "libmpi/snapshot/proc_fs.h"
#include "libmpi/snapshot/undo_log.h"
#include "libmpi/snapshot/vdso.h"

enum {
    PARK_SIGNAL = 33,
    THREAD_LIMIT = 4096,
    PATIENCE_MS = 2000,
    VISIT_PATIENCE_MS = 900,
    REPLACEMENT_PATIENCE_MS = 60 * 1000,
    LOOK_NS = 200 * 1000,
    VISIT_LOOK_NS = 50 * 1000 * 1000,
    /* A restored thread starts on its old stack, this far below the frame in which its state was saved, so that it does
     * not overwrite that frame. */
    STACK_MARGIN_BYTES = 1024,
};

enum state { UNASKED, SIGNALLED, ANSWERING, OUTSIDE, PARKED, KERNELS };

static struct thread {
    _Atomic pid_t id;
    _Atomic enum state state;
    struct hf_sighting sighting;
    bool is_main;
    void *resume_at[5];
    char *stack;
    uintptr_t pointer;
    void *robust_list;
    size_t robust_list_bytes;
    char name[16];
} threads[THREAD_LIMIT];

static _Atomic size_t thread_count;
static _Atomic bool parks;
static _Atomic uint32_t answers, releases, absent_count, waiting_count;
static struct hf_signal_action glibcs_action;
static size_t id_offset; /* the offset from a thread's thread pointer to glibc's record of its id */
static void (*last_call)(void), (*_Atomic visitor)(void);

static void await_change(_Atomic uint32_t *word, uint32_t seen, long limit_ns)
{
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen, limit_ns ? &(struct timespec){.tv_nsec = limit_ns} : NULL);
}

static void announce_change(_Atomic uint32_t *word)
{
    ++*word;
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static struct thread *find(pid_t id)
{
    for (struct thread *thread = threads; thread < threads + thread_count; thread++)
        if (thread->id == id)
            return thread;
    return NULL;
}

static bool send_signal(pid_t id)
{
    siginfo_t info = {.si_signo = PARK_SIGNAL, .si_code = SI_QUEUE};
    return !syscall(SYS_rt_tgsigqueueinfo, getpid(), id, PARK_SIGNAL, &info);
}

static void signal_self(void)
{
    send_signal(gettid());
}

static inline __attribute__((always_inline)) void **note(struct thread *thread)
{
    char here;
    thread->is_main = gettid() == getpid();
    thread->stack = (char *)(((uintptr_t)&here - STACK_MARGIN_BYTES) / 16 * 16);
    thread->pointer = hf_thread_pointer();
    syscall(SYS_get_robust_list, 0, &thread->robust_list, &thread->robust_list_bytes);
    prctl(PR_GET_NAME, thread->name);
    return thread->resume_at;
}

/* Registers or unregisters this thread's rseq (restartable sequences) area. The kernel writes to a registered area, so
 * it must be unregistered before its memory is replaced. */
static void register_rseq(HF_UNUSED bool registers)
{
#ifdef RSEQ_SIG
    enum { SMALLEST_AREA_BYTES = 32 };
    if (__rseq_size)
        syscall(SYS_rseq, hf_thread_pointer() + (uintptr_t)__rseq_offset, HF_MAX(__rseq_size, SMALLEST_AREA_BYTES),
                registers ? 0 : RSEQ_FLAG_UNREGISTER, RSEQ_SIG);
#endif
}

static _Noreturn void leave(void)
{
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &(uint64_t){UINT64_MAX}, NULL, sizeof(uint64_t));
    syscall(SYS_set_tid_address, NULL);
    syscall(SYS_set_robust_list, NULL, sizeof(struct robust_list_head));
    register_rseq(false);
    while (gettid() != getpid())
        syscall(SYS_exit, 0);
    for (const struct thread *thread = threads; thread < threads + thread_count; thread++)
        while (thread->state == PARKED && !thread->is_main && !tgkill(getpid(), thread->id, 0))
            sched_yield();
    last_call();
    _exit(1);
}

__attribute__((noinline)) static void park(struct thread *thread, void *context)
{
    volatile uint32_t seen = releases;
    waiting_count++;
    if (__builtin_setjmp(note(thread))) {
        hf_context_fit(context);
        absent_count--;
    } else {
        thread->state = PARKED;
    }
    announce_change(&answers);
    while (releases == seen)
        await_change(&releases, seen, 0);
    if (last_call)
        leave();
    waiting_count--;
}

static void answer(struct thread *thread, void *context)
{
    uintptr_t pc = hf_registers_of(context).pc;
    enum state expected = SIGNALLED;
    /* Do not park a thread between logging a change to a file and making it; the thread signals itself again
     * afterwards. Also ignore a late signal, whose sender has stopped waiting for this thread. */
    if ((parks && hf_undo_log && hf_undo_log->defer(signal_self)) ||
        !atomic_compare_exchange_strong(&thread->state, &expected, ANSWERING))
        return;
    if (visitor)
        visitor();
    bool declines = (hf_gate_depth && !visitor) || (parks && hf_spans_overlap(hf_vdso(), (struct hf_span){pc, pc + 1}));
    if (parks && !declines) {
        park(thread, context);
        return;
    }
    thread->state = declines ? UNASKED : OUTSIDE;
    if (!declines)
        announce_change(&answers);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_QUEUE) {
        if (glibcs_action.flags & SA_SIGINFO)
            glibcs_action.handler(number, info, context);
        return;
    }
    int saved_errno = errno;
    struct thread *thread = find(gettid());
    /* Do not restart a sleep inside an MPI call. The snapshot cannot go on until the thread wakes up and leaves the
     * library. */
    bool was_asleep = hf_gate_depth && hf_state.mailbox->waiting.since_ns;
    struct hf_interruption interruption = {0};
    if (hf_machine_is_known)
        interruption = hf_interruption_begin(context, thread ? thread->sighting : (struct hf_sighting){0});
    if (thread)
        answer(thread, context);
    if (!was_asleep && hf_machine_is_known)
        hf_interruption_end(context, interruption);
    errno = saved_errno;
}

void hf_threads_prepare(void)
{
    if (id_offset)
        return;
    /* glibc exports this symbol for debuggers. It gives the size, count and offset of the field with a thread's id. */
    const uint32_t *field = dlsym(RTLD_DEFAULT, "_thread_db_pthread_tid");
    id_offset = field ? field[2] : SIZE_MAX;
    if (hf_machine_is_known)
        hf_vdso_learn();
    struct hf_signal_action action = hf_signal_action_for(on_signal);
    syscall(SYS_rt_sigaction, PARK_SIGNAL, NULL, &glibcs_action, sizeof action.mask);
    syscall(SYS_rt_sigaction, PARK_SIGNAL, &action, NULL, sizeof action.mask);
}

static bool is_kernels(pid_t id)
{
    char name[32];
    hf_read_own(name, sizeof name, "task/%d/comm", id);
    return !strncmp(name, "iou-", strlen("iou-"));
}

/* Signals thread `id`, unless it has answered or has a signal outstanding. Clears `*are_all_done` if it has yet to
 * answer. Returns false if there are too many threads. */
static bool ask(int id, void *are_all_done)
{
    struct thread *thread = find(id);
    if (!thread) {
        if (thread_count == THREAD_LIMIT)
            return false;
        thread = &threads[thread_count];
        thread->id = id;
        thread->state = is_kernels(id) ? KERNELS : UNASKED;
        thread_count++;
    }
    *(bool *)are_all_done &= thread->state >= OUTSIDE;
    if (thread->state == UNASKED) {
        thread->sighting = hf_thread_sight(id);
        thread->state = SIGNALLED;
        if (!send_signal(id))
            thread->state = UNASKED;
    }
    return true;
}

/* Cancels the signals that are still outstanding, so that a thread that gets one late ignores it. */
static void withdraw_signals(void)
{
    for (struct thread *thread = threads; thread < threads + thread_count; thread++) {
        enum state expected = SIGNALLED;
        atomic_compare_exchange_strong(&thread->state, &expected, UNASKED);
        while (thread->state == ANSWERING)
            sched_yield();
    }
}

static const char *ask_all(const struct hf_snapshot_order *order, bool to_park)
{
    if (id_offset == SIZE_MAX && !visitor)
        return "uses a C library whose threads cannot be saved";
    while (waiting_count)
        sched_yield();
    parks = to_park;
    threads[0] = (struct thread){.id = gettid(), .state = PARKED};
    thread_count = 1;
    const char *problem = NULL;
    uint64_t until_ms = hf_now_ms() + (visitor ? VISIT_PATIENCE_MS : order ? PATIENCE_MS : REPLACEMENT_PATIENCE_MS);
    /* A thread may start another just before it stops, so the list is read once more after all have answered. */
    for (int clean_passes = 0; clean_passes < 2 && !problem;) {
        uint32_t seen = answers;
        bool are_all_done = true;
        if (!hf_each_own("task", ask, &are_all_done))
            problem = "has more than 4096 threads, or no descriptor to list them with";
        clean_passes = are_all_done ? clean_passes + 1 : 0;
        if (!are_all_done && (hf_now_ms() > until_ms || (order && hf_daemon_has_new_order(order))))
            problem =
                to_park ? "has a thread that does not stop" : "has a thread that stays in an MPI call, or has exited";
        else if (!are_all_done)
            await_change(&answers, seen, visitor ? VISIT_LOOK_NS : LOOK_NS);
    }
    withdraw_signals();
    return problem;
}

const char *hf_threads_await_outside(const struct hf_snapshot_order *order)
{
    return ask_all(order, false);
}

const char *hf_threads_park(const struct hf_snapshot_order *order)
{
    return ask_all(order, true);
}

void hf_threads_visit(void (*visit)(void))
{
    hf_threads_prepare();
    visitor = visit;
    ask_all(NULL, false);
    visitor = NULL;
}

void hf_threads_release(void)
{
    announce_change(&releases);
}

void **hf_thread_note_self(void)
{
    return note(threads);
}

static struct thread *main_thread(void)
{
    struct thread *thread = threads;
    while (thread->state != PARKED || !thread->is_main)
        thread++;
    return thread;
}

uintptr_t hf_main_thread_pointer(void)
{
    return main_thread()->pointer;
}

static int become(void *data)
{
    struct thread *thread = data;
    syscall(SYS_set_robust_list, thread->robust_list, thread->robust_list_bytes);
    /* Have the kernel clear the id in glibc's thread descriptor at exit, which pthread_join waits for. That field keeps
     * the id from before the restore, since the recursive mutexes that the thread holds name their owner by it. */
    syscall(SYS_set_tid_address, thread->pointer + id_offset);
    prctl(PR_SET_NAME, thread->name);
    register_rseq(true);
    if (hf_undo_log)
        hf_undo_log->note_restored_thread();
    __builtin_longjmp(thread->resume_at, 1);
}

void hf_threads_restore(void)
{
    enum {
        AS_THREAD = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM | CLONE_SETTLS
    };
    absent_count = waiting_count;
    for (struct thread *thread = threads; thread < threads + thread_count; thread++)
        if (thread->state == PARKED && !thread->is_main &&
            clone(become, thread->stack, AS_THREAD, thread, NULL, thread->pointer, NULL) < 0)
            _exit(HF_SCRIPT_FAILED);
    _exit(become(main_thread()));
}

void hf_threads_await_return(void)
{
    for (uint32_t seen = answers; absent_count; seen = answers)
        await_change(&answers, seen, 0);
}

void hf_threads_leave_to_main(void (*last)(void))
{
    note(threads);
    last_call = last;
    hf_threads_release();
    leave();
}
