/* Windows that are made and freed again and again, so that some get an earlier one's memory. */
// RUN: -n 3
// RUN: -n 5 --virtual-nodes 2
#include "tests/support/check.h"

enum { ROUNDS = 120, MOST = 2000, REGIONS = 100000 };

static int rank, size;

/* Only rank 0's size changes at times, so that ranks have different memory to offer. */
static void use_one(int round, MPI_Comm comm)
{
    static long own[MOST];
    int count = 1 + round / 3 % 3 * 600 + (rank ? 0 : round / 7 % 2 * 700), target = (rank_in(comm) + 1) % size;
    MPI_Aint bytes = count * (MPI_Aint)sizeof *own;
    long *memory = own, mark = round + 1;
    MPI_Win win;
    own[0] = 0;
    if (round % 2)
        CHECK_OK(MPI_Win_allocate(bytes, sizeof *own, MPI_INFO_NULL, comm, &memory, &win));
    else
        CHECK_OK(MPI_Win_create(own, bytes, sizeof *own, MPI_INFO_NULL, comm, &win));
    for (int i = 0; round % 2 && i < count; i++)
        CHECK_EQUAL(memory[i], 0);
    CHECK_OK(MPI_Barrier(comm));
    CHECK_OK(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, win));
    CHECK_OK(MPI_Accumulate(&mark, 1, MPI_LONG, target, 0, 1, MPI_LONG, MPI_SUM, win));
    CHECK_OK(MPI_Win_unlock(target, win));
    CHECK_OK(MPI_Barrier(comm));
    CHECK_EQUAL(memory[0], mark);
    memory[count - 1] = -1;
    CHECK_OK(MPI_Win_free(&win));
}

static void attach_many(void)
{
    static char bytes[REGIONS];
    MPI_Win win;
    CHECK_OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &win));
    CHECK_OK(MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN));
    for (int i = REGIONS; i--;)
        CHECK_OK(MPI_Win_attach(win, &bytes[i], 1));
    CHECK_EQUAL(MPI_Win_attach(win, &bytes[REGIONS / 2], 1), MPI_ERR_RMA_ATTACH);
    for (int i = REGIONS; i--;)
        CHECK_OK(MPI_Win_detach(win, &bytes[i]));
    CHECK_EQUAL(MPI_Win_detach(win, bytes), MPI_ERR_BASE);
    CHECK_OK(MPI_Win_free(&win));
}

int main(int argc, char **argv)
{
    MPI_Comm reversed;
    CHECK_OK(MPI_Init(&argc, &argv));
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    CHECK_OK(MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed));
    for (int round = 0; round < ROUNDS; round++)
        use_one(round, round % 11 > 8 ? reversed : MPI_COMM_WORLD);
    if (!rank)
        attach_many();
    CHECK_OK(MPI_Comm_free(&reversed));
    return finish();
}
