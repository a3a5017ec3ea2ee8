/* Threads that lock different targets of one window at once, and threads that share one epoch. */
// RUN: -n 3 --virtual-nodes 2
#include <pthread.h>
#include <stdint.h>

#include "tests/support/windows.h"

enum { THREADS = 3, ROUNDS = 40 };

static struct window window;

static void *lock_and_count(void *argument)
{
    int target = (int)(intptr_t)argument;
    for (int round = 0; target < window.size && round < ROUNDS; round++) {
        long value;
        CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window.win));
        value = add_now(&window, target, 0, 0) + 1;
        CHECK_OK(MPI_Put(&value, 1, MPI_LONG, target, window.starts[target], 1, MPI_LONG, window.win));
        CHECK_OK(MPI_Win_unlock(target, window.win));
    }
    return NULL;
}

static void *add_everywhere(void *argument)
{
    for (int round = 0; round < ROUNDS; round++)
        for (int target = 0; target < window.size; target++)
            add_now(&window, target, 1, 1);
    return argument;
}

static void run_threads(void *(*function)(void *))
{
    pthread_t threads[THREADS];
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, function, (void *)i));
    for (int i = 0; i < THREADS; i++)
        CHECK(!pthread_join(threads[i], NULL));
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0}));
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        window = make_window(kind, 2 * sizeof(long));
        run_threads(lock_and_count);
        CHECK_OK(MPI_Win_lock_all(0, window.win));
        run_threads(add_everywhere);
        CHECK_OK(MPI_Win_unlock_all(window.win));
        CHECK_OK(MPI_Barrier(window.comm));
        CHECK_EQUAL(((long *)window.memory)[0], ROUNDS * window.size);
        CHECK_EQUAL(((long *)window.memory)[1], THREADS * ROUNDS * window.size);
        free_window(&window);
    }
    return finish();
}
