/* The last rank dies between two puts that belong together, while three others wait for its lock on rank 0. No one may
 * get the lock unwarned before a rank that was told has had it. One death serves a window of each kind for each case.
 *
 * With the argument "dies" the rank that is told dies too, and with "finalizes" it finalizes. */
// RUN: -n 5 --on-failure continue => 4
// RUN: -n 5 --virtual-nodes 2 --on-failure continue => 4
// RUN: -n 5 --virtual-nodes 5 --on-failure continue => 4
// RUN: -n 5 --on-failure continue -- dies => 3
// RUN: -n 5 --virtual-nodes 5 --on-failure continue -- dies => 3
// RUN: -n 5 --virtual-nodes 2 --on-failure continue -- finalizes => 4
// RUN: -n 5 --on-failure continue -- idles => 4
// RUN: -n 5 --virtual-nodes 5 --on-failure continue -- idles => 4
#include <pthread.h>
#include <stdbool.h>

#include "tests/support/faults.h"
#include "tests/support/windows.h"

enum { VICTIM = 4, DAWDLE_US = 30000 };
enum { FIRST_HALF, SECOND_HALF, TOLD, SLOT_COUNT };
enum use { EXCLUSIVE, READERS, MIXED, LOCK_ALL, READER_TOLD, FREES, GIVES_UP, USE_COUNT };

static struct window windows[KIND_COUNT][USE_COUNT];
static const char *fate = "";
static int rank, kinds;

static void check_whole_and_unlock(const struct window *window)
{
    CHECK_EQUAL(add_now(window, 0, SECOND_HALF, 0), add_now(window, 0, FIRST_HALF, 0));
    CHECK_OK(MPI_Win_unlock(0, window->win));
}

/* Gives the others time to get in, if they can. */
static void repair(const struct window *window)
{
    usleep(DAWDLE_US);
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window->win));
    usleep(DAWDLE_US);
    add_now(window, 0, TOLD, 1);
    add_now(window, 0, SECOND_HALF, 1 - add_now(window, 0, SECOND_HALF, 0));
}

static bool is_told(const struct window *window, int type)
{
    int error = MPI_Win_lock(type, 0, 0, window->win);
    CHECK(!error || error == MPIX_ERR_PROC_FAILED);
    return error;
}

static void lock_as_the_manual_says(const struct window *window, int type)
{
    if (is_told(window, type))
        repair(window);
    check_whole_and_unlock(window);
}

static int type_for(enum use use)
{
    return use == EXCLUSIVE || (use == MIXED && rank % 2) ? MPI_LOCK_EXCLUSIVE : MPI_LOCK_SHARED;
}

/* Each of these waits in a thread of its own, so that all are waiting at the death. */
static void *wait_for_lock(void *data)
{
    const struct window *window = data;
    enum use use = (enum use)(window - windows[window->kind]);
    /* Its error does not say which target is torn, so it must not use up the warning. */
    if (use == LOCK_ALL)
        CHECK_EQUAL(MPI_Win_lock_all(0, window->win), MPIX_ERR_PROC_FAILED);
    lock_as_the_manual_says(window, type_for(use));
    return NULL;
}

/* A shared lock is one that others can have at the same time, also right after the death. */
static void readers_meet(const struct window *window)
{
    if (is_told(window, MPI_LOCK_SHARED))
        CHECK_OK(MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->win));
    meet(MPI_COMM_WORLD);
    CHECK_OK(MPI_Win_unlock(0, window->win));
}

static void first_told_frees(struct window *window)
{
    if (rank == 1)
        CHECK(is_told(window, MPI_LOCK_EXCLUSIVE));
    meet(MPI_COMM_WORLD);
    if (rank > 1)
        lock_as_the_manual_says(window, MPI_LOCK_SHARED);
    free_window(window);
}

static void first_told_gives_up(void)
{
    for (int kind = 0; rank == 1 && kind < kinds; kind++)
        CHECK(is_told(&windows[kind][GIVES_UP], MPI_LOCK_SHARED));
    meet(MPI_COMM_WORLD);
    die_if(rank == 1 && !strcmp(fate, "dies"));
    if (rank == 1 && !strcmp(fate, "finalizes"))
        exit(finish());
    for (int kind = 0; rank > 1 && kind < kinds; kind++)
        lock_as_the_manual_says(&windows[kind][GIVES_UP], type_for(MIXED));
    /* The target stays until the others are done with it. */
    for (int other = 2; other < VICTIM; other++) {
        if (rank == other)
            CHECK_OK(MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD));
        if (!rank)
            CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, other, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    }
    if (strcmp(fate, "idles") != 0)
        return;
    meet(MPI_COMM_WORLD);
    for (int kind = 0; rank == 1 && kind < kinds; kind++) {
        CHECK(!is_told(&windows[kind][GIVES_UP], MPI_LOCK_EXCLUSIVE));
        check_whole_and_unlock(&windows[kind][GIVES_UP]);
    }
    meet(MPI_COMM_WORLD);
}

static void first_told_repairs(void)
{
    pthread_t threads[KIND_COUNT][READER_TOLD];
    for (int kind = 0; rank && kind < kinds; kind++)
        for (enum use use = 0; use < READER_TOLD; use++)
            CHECK(!pthread_create(&threads[kind][use], NULL, wait_for_lock, &windows[kind][use]));
    for (int kind = 0; rank && kind < kinds; kind++)
        for (enum use use = 0; use < READER_TOLD; use++)
            CHECK(!pthread_join(threads[kind][use], NULL));
    meet(MPI_COMM_WORLD);
    for (int kind = 0; kind < kinds; kind++) {
        for (enum use use = 0; !rank && use < READER_TOLD; use++)
            CHECK_EQUAL(((long *)windows[kind][use].memory)[TOLD], 1);
        readers_meet(&windows[kind][READER_TOLD]);
        first_told_frees(&windows[kind][FREES]);
    }
    meet(MPI_COMM_WORLD);
}

static int count_kinds(void)
{
    struct window shared = make_window(SHARED, 1);
    int count = shared.size == size_of(MPI_COMM_WORLD) ? KIND_COUNT : SHARED;
    free_window(&shared);
    return count;
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &(int){0}));
    return_errors();
    rank = rank_in(MPI_COMM_WORLD);
    fate = argc > 1 ? argv[1] : "";
    kinds = count_kinds();
    for (int kind = 0; kind < kinds; kind++) {
        for (enum use use = 0; use < USE_COUNT; use++) {
            windows[kind][use] = make_window(kind, SLOT_COUNT * sizeof(long));
            if (rank == VICTIM) {
                CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, windows[kind][use].win));
                add_now(&windows[kind][use], 0, FIRST_HALF, 1);
            }
        }
    }
    meet(MPI_COMM_WORLD);
    if (rank == VICTIM) {
        usleep(5 * DAWDLE_US);
        die_if(1);
    }
    if (*fate)
        first_told_gives_up();
    else
        first_told_repairs();
    return finish();
}
