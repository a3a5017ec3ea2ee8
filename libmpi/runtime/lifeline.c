#include "libmpi/runtime/lifeline.h"

#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libmpi/runtime/deputy.h"

static sem_t held;

/* A bare futex rather than a pthread mutex: that keeps list pointers in the shared memory, and the daemon must not
 * follow pointers that a rank can write. */
static void hold_lifeline(void)
{
    static struct robust_list entry;
    static struct robust_list_head head;
    entry.next = &head.list;
    head.list.next = &entry;
    head.futex_offset = (long)((uintptr_t)&hf_state.seat->lifeline - (uintptr_t)&entry);
    syscall(SYS_set_robust_list, &head, sizeof head);
    atomic_fetch_or(&hf_state.seat->lifeline, (uint32_t)gettid() | FUTEX_WAITERS);
    sem_post(&held);
}

static void *run(void *argument)
{
    hold_lifeline();
    int events = hf_deputy_run((int)(intptr_t)argument);
    /* A program may close every descriptor once it is done with MPI. */
    if (!(events & POLLNVAL))
        kill(getpid(), SIGKILL);
    for (;;)
        pause();
    return NULL;
}

int hf_lifeline_start(int daemon_connection)
{
    HF_TRY(hf_deputy_prepare());
    sem_init(&held, 0, 0);
    /* The program's signals are not for this thread. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int problem = pthread_create(&thread, NULL, run, (void *)(intptr_t)daemon_connection);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (problem)
        return hf_fail(MPI_ERR_OTHER, "cannot start the library's thread: error %d", problem);
    pthread_detach(thread);
    /* No peer may connect before this. If the process died without its lifeline, the daemon could take it for alive
     * after its sockets had closed, and fail the other end. */
    while (sem_wait(&held))
        continue;
    return MPI_SUCCESS;
}
