/* MPIX_Win_icheckpoint saves the memory as it is at the call, and waits for no other rank. */
// RUN: -n 2
// RUN: -n 3 --virtual-nodes 3
#include <string.h>

#include "tests/support/check.h"

enum { BYTES = 300000, OUTSTANDING = 7 };

static char *memory;
static int rank, size;
static MPI_Win win;

static void check_restored(int value, MPI_Count saved)
{
    MPI_Count version;
    CHECK_OK(MPIX_Win_restore(win, "state", &version));
    CHECK(version == saved && memory[0] == value && !memcmp(memory, memory + 1, BYTES - 1));
}

/* Each rank makes the call only after the rank before it has returned. */
static void call_in_turn(void)
{
    MPI_Count version;
    MPI_Request request;
    memset(memory, 1, BYTES);
    if (rank)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK_OK(MPIX_Win_icheckpoint(win, "state", &version, &request));
    memset(memory, 2, BYTES);
    CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, rank + 1 < size ? rank + 1 : MPI_PROC_NULL, 0, MPI_COMM_WORLD));
    for (int done = 0; !done;)
        CHECK_OK(MPI_Test(&request, &done, MPI_STATUS_IGNORE));
    check_restored(1, 1);
}

static void keep_several_under_way(void)
{
    MPI_Count versions[OUTSTANDING];
    MPI_Request requests[OUTSTANDING];
    for (int i = 0; i < OUTSTANDING; i++) {
        /* The last changes nothing, so it is the first to be ready. */
        memset(memory, i + 1 < OUTSTANDING ? 10 + i : 1, BYTES);
        CHECK_OK(MPIX_Win_icheckpoint(win, "state", &versions[i], &requests[i]));
    }
    for (int i = OUTSTANDING; i--;) {
        CHECK_OK(MPI_Wait(&requests[i], MPI_STATUS_IGNORE));
        CHECK_EQUAL(versions[i], 2 + i);
    }
    check_restored(1, 1 + OUTSTANDING);
}

/* Rank 0's put follows its call, so it must not reach the checkpoint of a rank that calls later. */
static void put_afterwards(void)
{
    MPI_Count version;
    MPI_Request request;
    CHECK_OK(MPI_Win_lock_all(0, win));
    if (rank)
        CHECK_OK(MPI_Recv(NULL, 0, MPI_BYTE, rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    CHECK_OK(MPIX_Win_icheckpoint(win, "state", &version, &request));
    CHECK_OK(MPI_Send(NULL, 0, MPI_BYTE, rank + 1 < size ? rank + 1 : MPI_PROC_NULL, 0, MPI_COMM_WORLD));
    if (!rank)
        CHECK_OK(MPI_Put("x", 1, MPI_CHAR, size - 1, 0, 1, MPI_CHAR, win));
    CHECK_OK(MPI_Win_unlock_all(win));
    CHECK_OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    check_restored(1, version);
}

int main(int argc, char **argv)
{
    MPI_Request request;
    MPI_Count version;
    MPI_Init(&argc, &argv);
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    CHECK_OK(MPI_Win_allocate(BYTES, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win));
    call_in_turn();
    keep_several_under_way();
    put_afterwards();
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    CHECK_OK(MPIX_Win_icheckpoint(win, rank == 1 ? "" : "state", &version, &request));
    CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPI_ERR_ARG);
    CHECK_OK(MPI_Win_free(&win));
    return finish();
}
