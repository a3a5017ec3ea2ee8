#pragma once

#include <pthread.h>
#include <signal.h>

/* Starts a thread as pthread_create does, but with all signals blocked. Signals are meant for the process's other
 * threads, and would interrupt this one's system calls. */
static inline int hf_thread_start(pthread_t *thread, void *(*run)(void *data), void *data)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}
