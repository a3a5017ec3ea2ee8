#include "libmpi/client/death_futex.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libmpi/client/thread_local.h"
#include "libmpi/progress/progress_thread.h"

enum { SMALLEST_STACK_BYTES = HF_MIB / 2, USUAL_STACK_BYTES = 8 * HF_MIB, LARGEST_STACK_BYTES = 256 * HF_MIB };

static sem_t held;
static _Atomic bool main_has_exited, has_left;

/* Takes the robust futex in this rank's mailbox, so that the kernel wakes the daemon when this thread dies. A robust
 * pthread mutex would not do: it keeps list pointers in the shared memory, and the daemon must not follow pointers that
 * a rank can write. */
static void hold_death_futex(void)
{
    static struct robust_list entry;
    static struct robust_list_head head;
    entry.next = &head.list;
    head.list.next = &entry;
    head.futex_offset = (long)((uintptr_t)&hf_state.mailbox->death_futex - (uintptr_t)&entry);
    syscall(SYS_set_robust_list, &head, sizeof head);
    atomic_fetch_or(&hf_state.mailbox->death_futex, (uint32_t)gettid() | FUTEX_WAITERS);
    sem_post(&held);
}

static void *run(HF_UNUSED void *argument)
{
    hold_death_futex();
    int events = hf_progress_thread_run();
    if (!events) {
        /* The thread was told to stop, but the process lives on. Empty the robust list, or the thread's exit would
         * release the futex, which the daemon takes for a death. */
        static struct robust_list_head empty = {.list = {&empty.list}};
        syscall(SYS_set_robust_list, &empty, sizeof empty);
        return NULL;
    }
    /* The daemon is gone, so kill this process. POLLNVAL is the exception: it means only that the program closed the
     * connection's descriptor after it was done with MPI. */
    if (!(events & POLLNVAL))
        kill(getpid(), SIGKILL);
    for (;;)
        pause();
    return NULL;
}

/* Returns the stack size for the progress thread. That thread may run user-defined reductions, so it gets as large a
 * stack as the main thread, unless the limits on address space are tight. */
static size_t wanted_stack_bytes(void)
{
    struct rlimit stack, space, data;
    getrlimit(RLIMIT_STACK, &stack);
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    size_t most = HF_MIN(HF_MIN(space.rlim_cur, data.rlim_cur) / 64, LARGEST_STACK_BYTES);
    return HF_MAX(HF_MIN(stack.rlim_cur, most), USUAL_STACK_BYTES);
}

/* Starts the progress thread. Returns 0 or an errno. glibc takes thread-local storage out of a thread's stack, so the
 * stack is enlarged by that much. */
static int start_thread(void)
{
    size_t thread_local_bytes = hf_thread_local_bytes();
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int problem = EAGAIN;
    for (size_t bytes = wanted_stack_bytes(); problem == EAGAIN && bytes >= SMALLEST_STACK_BYTES; bytes /= 4) {
        pthread_t thread;
        pthread_attr_setstacksize(&attributes, bytes + thread_local_bytes);
        problem = pthread_create(&thread, &attributes, run, NULL);
    }
    pthread_attr_destroy(&attributes);
    return problem;
}

static void (*end_other_threads)(void);

static void end_all_threads(void)
{
    hf_progress_thread_stop();
    end_other_threads();
}

/* Runs when the main thread calls pthread_exit. Stops the progress thread if the process is done with MPI, since that
 * thread would otherwise keep the process alive. */
static void on_main_exit(HF_UNUSED void *value)
{
    main_has_exited = true;
    if (has_left && !hf_state.is_forked_child)
        end_all_threads();
}

HF_AT_LOAD static void watch_main_thread(void)
{
    static pthread_key_t key;
    if (gettid() == getpid() && !pthread_key_create(&key, on_main_exit))
        pthread_setspecific(key, &key);
}

void hf_death_futex_note_left(void (*end_threads)(void))
{
    end_other_threads = end_threads;
    has_left = true;
    if (main_has_exited)
        end_all_threads();
}

int hf_death_futex_start(int daemon_connection)
{
    static bool is_started;
    HF_TRY(hf_progress_thread_prepare(daemon_connection));
    if (is_started) {
        hold_death_futex();
        return MPI_SUCCESS;
    }
    is_started = true;
    sem_init(&held, 0, 0);
    /* The new thread blocks all signals, so that the program's handlers never run in it. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = start_thread();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (problem)
        return hf_fail(MPI_ERR_OTHER, "cannot start the library's thread: %s", strerror(problem));
    /* Wait until the new thread holds the death futex, since peers may connect once this function returns. If this
     * process died without the futex, its sockets could close before the daemon knew of the death, and the daemon would
     * blame the peer for the broken connection. */
    while (sem_wait(&held))
        continue;
    return MPI_SUCCESS;
}
