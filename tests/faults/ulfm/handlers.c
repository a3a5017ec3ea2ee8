/* A handler is inherited through dup and shrink, and may repair the communicator and leave by longjmp. */
// RUN: -n 5 --on-failure continue => 2
// RUN: -n 5 --on-failure continue --virtual-nodes 2 => 2
#include <setjmp.h>

#include "tests/support/faults.h"

static jmp_buf restart;
static MPI_Comm current;
static int repairs;

static void repair(MPI_Comm *comm, int *error, ...)
{
    MPI_Comm broken = *comm;
    CHECK(broken == current && (*error == MPIX_ERR_PROC_FAILED || *error == MPIX_ERR_REVOKED));
    CHECK_OK(MPIX_Comm_revoke(broken));
    CHECK_OK(MPIX_Comm_shrink(broken, &current));
    CHECK_OK(MPI_Comm_free(&broken));
    repairs++;
    longjmp(restart, 1);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    MPI_Errhandler handler;
    CHECK_OK(MPI_Comm_create_errhandler(repair, &handler));
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler));
    CHECK_OK(MPI_Errhandler_free(&handler));
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &current));
    meet(current);
    setjmp(restart);
    int size = size_of(current), count;
    CHECK_EQUAL(size, 5 - repairs);
    die_if(size > 2 && rank_in(current) == size / 2);
    CHECK_OK(MPI_Allreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, current));
    CHECK_EQUAL(count, 2);
    CHECK_EQUAL(members_of(current), RANK(0) | RANK(4));
    CHECK_OK(MPI_Comm_free(&current));
    return finish();
}
