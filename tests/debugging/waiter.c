/* Rank 1 sleeps until the file that the argument names exists, and the others wait for it. Rank 0 has a second thread.
 */
#include <pthread.h>
#include <unistd.h>

#include "tests/support/check.h"

static __attribute__((noinline)) void *doze(void *file)
{
    while (access(file, F_OK))
        CHECK(!usleep(10 * 1000)); /* doze */
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    MPI_Init(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD);
    if (!rank)
        CHECK(!pthread_create(&thread, NULL, doze, argv[1]));
    puts("ready");
    if (rank == 1)
        doze(argv[1]);
    MPI_Barrier(MPI_COMM_WORLD); /* barrier */
    if (!rank)
        pthread_join(thread, NULL);
    return finish();
}
