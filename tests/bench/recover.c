/* recover [MIB]: the ranks run allreduces until one of them is lost, and repair their communicator. Each survivor
 * prints "repaired SECONDS" by the monotonic clock. With MIB the last rank fills that much memory, and the kernel kills
 * it at the time printed as "struck SECONDS"; without, the job prints "ready" and the caller takes a host away. */
#include <mpi.h>

#include <mpi-ext.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/check.h"

enum { WARM_UPS = 100, QUIET_US = 100000 };
static const double FUSE_S = 0.05;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void die_at(double moment)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec due = {.it_value = {(time_t)moment, (long)((moment - (double)(time_t)moment) * 1e9)}};
    CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer) && !timer_settime(timer, TIMER_ABSTIME, &due, NULL));
}

static void fill_memory(size_t bytes)
{
    CHECK(!bytes || mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
}

/* Returns -1 on failure. */
static int count_members(MPI_Comm comm)
{
    int one = 1, count;
    return MPI_Allreduce(&one, &count, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS ? count : -1;
}

static MPI_Comm repair(MPI_Comm broken, int survivors)
{
    MPI_Comm shrunk;
    int flag = 1;
    CHECK_OK(MPIX_Comm_revoke(broken));
    MPIX_Comm_agree(broken, &flag);
    CHECK_OK(MPIX_Comm_shrink(broken, &shrunk));
    CHECK_EQUAL(count_members(shrunk), survivors);
    CHECK_OK(MPIX_Comm_agree(shrunk, &flag));
    CHECK(flag);
    return shrunk;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    return_errors();
    MPI_Comm comm;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    int rank = rank_in(comm), size = size_of(comm);
    if (argc > 1 && rank == size - 1)
        fill_memory((size_t)atoi(argv[1]) << 20);
    for (int i = 0; i < WARM_UPS; i++)
        CHECK_EQUAL(count_members(comm), size);
    double struck = now() + FUSE_S;
    CHECK_OK(MPI_Bcast(&struck, 1, MPI_DOUBLE, size - 1, comm));
    CHECK_OK(MPI_Barrier(comm));
    if (argc > 1 && rank == size - 1)
        die_at(struck);
    if (!rank && argc > 1)
        printf("struck %.6f\n", struck);
    else if (!rank)
        puts("ready");
    fflush(stdout);
    while (count_members(comm) == size)
        continue;
    MPI_Comm shrunk = repair(comm, size - 1);
    double repaired = now();
    /* Printing and finalizing would take a processor from those who are not done. */
    usleep(QUIET_US);
    printf("repaired %.6f\n", repaired);
    fflush(stdout);
    MPI_Comm_free(&shrunk);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
