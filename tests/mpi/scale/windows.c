/* A window takes no more of a rank's heap with many members than with 16, also after it has been used with a neighbour.
 * Members that a rank first deals with in the middle of an epoch, and parts of different sizes, work like the others.
 */
// RUN: -n 256
// RUN: -n 36 --virtual-nodes 2
#include <malloc.h>

#include "tests/support/check.h"

enum { FEW = 16, WINDOWS = 8, SLACK_BYTES = 1024 };

static long heap_bytes(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (long)(heap.uordblks + heap.hblkhd);
}

static MPI_Win make_and_use(MPI_Comm comm)
{
    int rank = rank_in(comm), size = size_of(comm);
    long *base, value = rank;
    MPI_Win win;
    CHECK_OK(MPI_Win_allocate(sizeof(long), sizeof(long), MPI_INFO_NULL, comm, &base, &win));
    CHECK_OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, win));
    CHECK_OK(MPI_Put(&value, 1, MPI_LONG, (rank + 1) % size, 0, 1, MPI_LONG, win));
    CHECK_OK(MPI_Win_unlock_all(win));
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    CHECK_EQUAL(*base, (rank + size - 1) % size);
    return win;
}

/* The least over the ranks, since messages that come early take some heap too. */
static long cost_of_window(MPI_Comm comm)
{
    MPI_Win first = make_and_use(comm), windows[WINDOWS];
    long before = heap_bytes();
    for (int i = 0; i < WINDOWS; i++)
        windows[i] = make_and_use(comm);
    long cost = (heap_bytes() - before) / WINDOWS;
    for (int i = 0; i < WINDOWS; i++)
        CHECK_OK(MPI_Win_free(&windows[i]));
    CHECK_OK(MPI_Win_free(&first));
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, &cost, 1, MPI_LONG, MPI_MIN, comm));
    return cost;
}

static int words_of(int rank)
{
    return rank / 3 % 4;
}

/* Rank 1 writes the last word of every part, and is refused the word after it. */
static void reach_uneven_parts(int rank, int size)
{
    long *base;
    MPI_Win win;
    CHECK_OK(MPI_Win_allocate(words_of(rank) * (MPI_Aint)sizeof(long), sizeof(long), MPI_INFO_NULL, MPI_COMM_WORLD,
                              &base, &win));
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Win_lock_all(MPI_MODE_NOCHECK, win));
    for (int target = size - 1; rank == 1 && target >= 0; target--) {
        long value = target;
        int class;
        CHECK_OK(MPI_Win_flush(target, win));
        MPI_Error_class(MPI_Put(&value, 1, MPI_LONG, target, words_of(target), 1, MPI_LONG, win), &class);
        CHECK_EQUAL(class, MPI_ERR_RMA_RANGE);
        if (words_of(target))
            CHECK_OK(MPI_Put(&value, 1, MPI_LONG, target, words_of(target) - 1, 1, MPI_LONG, win));
        CHECK_OK(MPI_Win_flush_local(target, win));
    }
    CHECK_OK(MPI_Win_unlock_all(win));
    CHECK_OK(MPI_Win_fence(MPI_MODE_NOSUCCEED, win));
    CHECK(!words_of(rank) || base[words_of(rank) - 1] == rank);
    CHECK_OK(MPI_Win_free(&win));
}

int main(void)
{
    MPI_Comm few;
    MPI_Init(NULL, NULL);
    int rank = rank_in(MPI_COMM_WORLD);
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, rank < FEW ? 0 : MPI_UNDEFINED, 0, &few));
    long with_few = rank < FEW ? cost_of_window(few) : 0, with_all = cost_of_window(MPI_COMM_WORLD);
    if (!rank) {
        printf("a window takes %ld B with %d members, and %ld B with all\n", with_few, FEW, with_all);
#ifndef __SANITIZE_ADDRESS__
        CHECK(with_few > 0 && with_all < with_few + SLACK_BYTES);
#endif
    }
    reach_uneven_parts(rank, size_of(MPI_COMM_WORLD));
    if (rank < FEW)
        CHECK_OK(MPI_Comm_free(&few));
    return finish();
}
