/* Crashes as its first argument says, in the ranks that its second lists. The tests look for the lines that are marked.
 */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/check.h"

static int *volatile nowhere = (int *)16;

static inline __attribute__((always_inline)) void store(void)
{
    *nowhere = 1; /* store */
}

static __attribute__((noinline)) void solve(void)
{
    store(); /* solve */
}

static __attribute__((noinline)) int recurse(int depth) // NOLINT(misc-no-recursion)
{
    volatile char frame[512];
    frame[0] = (char)depth;
    return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

static void on_own(int number)
{
    (void)!write(STDOUT_FILENO, "own handler\n", strlen("own handler\n"));
    _exit(number);
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "handled"))
        signal(SIGSEGV, on_own);
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    if (strchr(argv[2], '0' + rank_in(MPI_COMM_WORLD))) {
        if (!strcmp(argv[1], "abort"))
            abort(); /* abort */
        if (!strcmp(argv[1], "overflow"))
            recurse(0);
        if (!strcmp(argv[1], "late"))
            MPI_Finalize();
        solve(); /* main */
    }
    MPI_Barrier(MPI_COMM_WORLD);
    return finish();
}
