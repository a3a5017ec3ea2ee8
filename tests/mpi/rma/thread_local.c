/* The library's thread serves a put to a busy target, in a program with much thread-local data. */
// RUN: -n 2 --virtual-nodes 2
#include <pthread.h>

#include "tests/support/check.h"

/* It fills a thread's usual stack. */
enum { THREAD_LOCAL_BYTES = 8 * 1024 * 1024 };

static _Thread_local volatile char data[THREAD_LOCAL_BYTES];

/* A fabric's library starts threads with the default attributes. */
static void check_default_stack(void)
{
    pthread_attr_t attributes;
    size_t bytes = 0;
    CHECK(!pthread_getattr_default_np(&attributes) && !pthread_attr_getstacksize(&attributes, &bytes));
    CHECK(bytes > THREAD_LOCAL_BYTES + THREAD_LOCAL_BYTES / 8);
    pthread_attr_destroy(&attributes);
}

int main(int argc, char **argv)
{
    static volatile int arrived;
    MPI_Win window;
    CHECK_OK(MPI_Init(&argc, &argv));
    check_default_stack();
    data[sizeof data - 1] = 1;
    CHECK_OK(MPI_Win_create((void *)&arrived, sizeof arrived, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window));
    if (rank_in(MPI_COMM_WORLD)) {
        while (!arrived)
            continue;
    } else {
        int one = 1;
        CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, window));
        CHECK_OK(MPI_Put(&one, 1, MPI_INT, 1, 0, 1, MPI_INT, window));
        CHECK_OK(MPI_Win_unlock(1, window));
    }
    CHECK_OK(MPI_Win_free(&window));
    CHECK_EQUAL(data[sizeof data - 1], 1);
    return finish();
}
