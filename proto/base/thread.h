#pragma once

#include <pthread.h>
#include <signal.h>

/* As pthread_create. The thread blocks all signals, which are meant for others and would interrupt its system calls. */
static inline int hf_thread_start(pthread_t *thread, void *(*run)(void *data), void *data)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = pthread_create(thread, NULL, run, data);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return cause;
}
