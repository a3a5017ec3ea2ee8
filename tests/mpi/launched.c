/* Does what the launcher's tests ask of an MPI program: launched [ACTION [RANK [VALUE]]]. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/check.h"

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    const char *action = argc > 1 ? argv[1] : "";
    int rank = rank_in(MPI_COMM_WORLD), chosen = argc > 2 && atoi(argv[2]) == rank;
    int value = argc > 3 ? atoi(argv[3]) : 0, length;
    char node[MPI_MAX_PROCESSOR_NAME];
    MPI_Get_processor_name(node, &length);
    printf("rank %d of %d on %s\n", rank, size_of(MPI_COMM_WORLD), node);
    MPI_Barrier(MPI_COMM_WORLD);
    if (chosen && !strcmp(action, "abort"))
        MPI_Abort(MPI_COMM_WORLD, value);
    if (chosen && !strcmp(action, "exit"))
        _exit(value);
    if (chosen && !strcmp(action, "raise"))
        raise(value);
    if (chosen && !strcmp(action, "misuse"))
        printf("error %d\n", MPI_Send(NULL, 0, MPI_INT, 1000, 0, MPI_COMM_WORLD));
    if (!strcmp(action, "wait"))
        for (puts("waiting");;)
            pause();
    MPI_Barrier(MPI_COMM_WORLD);
    finish();
    return chosen && !strcmp(action, "return") ? value : 0;
}
