/* More claimants for one lock than a word has bits. Each holder gives up its core in the middle of its update. */
// RUN: -n 67
#include <sched.h>

#include "tests/support/windows.h"

enum { ROUNDS = 2 };

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    struct window window = make_window(ALLOCATED, sizeof(long));
    for (int round = 0; round < 2 * ROUNDS; round++) {
        int writes = (round + window.rank) % 2;
        CHECK_OK(MPI_Win_lock(writes ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED, 0, 0, window.win));
        long seen = add_now(&window, 0, 0, 0);
        sched_yield();
        CHECK_EQUAL(add_now(&window, 0, 0, writes), seen);
        CHECK_OK(MPI_Win_unlock(0, window.win));
    }
    CHECK_OK(MPI_Barrier(window.comm));
    CHECK(window.rank || *(long *)window.memory == ROUNDS * window.size);
    free_window(&window);
    return finish();
}
