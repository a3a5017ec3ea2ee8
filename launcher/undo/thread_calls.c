/* Wrappers of the pthread calls that pass a thread's id to the kernel. A restored thread has a new id, but glibc keeps
 * the old one, by which the thread's recursive mutexes name their owner. The wrappers pass the new id instead. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <unistd.h>

#include "launcher/undo/library.h"

/* The ids that this thread got when it was restored, or zero if it never was. The process id is there so that the child
 * of a fork can tell that the ids are not its own. */
static _Thread_local struct ids {
    pid_t process, thread;
} restored __attribute__((tls_model("initial-exec")));

void hf_note_restored_thread(void)
{
    restored = (struct ids){getpid(), gettid()};
}

static pid_t new_id_of(pthread_t thread)
{
    /* Find the other thread's `restored`. Static thread-local data is at a fixed offset from each thread's
     * pthread_t. */
    const struct ids *ids = (const void *)((const char *)&restored + (thread - pthread_self()));
    return ids->process && ids->process == getpid() ? ids->thread : 0;
}

static int error_of(int result)
{
    return result ? errno : 0;
}

HF_WRAP(int, pthread_kill, pthread_t thread, int number)
{
    pid_t id = new_id_of(thread);
    return id ? error_of(tgkill(getpid(), id, number)) : REAL(pthread_kill)(thread, number);
}

HF_WRAP(int, pthread_setaffinity_np, pthread_t thread, size_t size, const cpu_set_t *set)
{
    pid_t id = new_id_of(thread);
    return id ? error_of(sched_setaffinity(id, size, set)) : REAL(pthread_setaffinity_np)(thread, size, set);
}

HF_WRAP(int, pthread_getaffinity_np, pthread_t thread, size_t size, cpu_set_t *set)
{
    pid_t id = new_id_of(thread);
    return id ? error_of(sched_getaffinity(id, size, set)) : REAL(pthread_getaffinity_np)(thread, size, set);
}

HF_WRAP(int, pthread_setschedparam, pthread_t thread, int policy, const struct sched_param *parameter)
{
    pid_t id = new_id_of(thread);
    return id ? error_of(sched_setscheduler(id, policy, parameter))
              : REAL(pthread_setschedparam)(thread, policy, parameter);
}

HF_WRAP(int, pthread_getcpuclockid, pthread_t thread, clockid_t *clock)
{
    /* The kernel encodes a thread's id in the id of its CPU-time clock with these constants. */
    enum { ID_SHIFT = 3, THREAD_TIME = 6 };
    pid_t id = new_id_of(thread);
    if (!id)
        return REAL(pthread_getcpuclockid)(thread, clock);
    *clock = (clockid_t)(~(unsigned)id << ID_SHIFT | THREAD_TIME);
    return 0;
}
