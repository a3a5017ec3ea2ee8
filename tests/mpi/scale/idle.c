/* Many ranks, and many daemons, run one job. An idle rank holds little memory of its own. */
// RUN: HOLDFAST_NETWORK=tcp -n 64 --virtual-nodes 64 --node-timeout 30
// RUN: -n 512
#include "tests/support/check.h"

enum { PRIVATE_LIMIT_KIB = 3 * 1024 };

static long private_kib(void)
{
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    CHECK(file);
    long total = 0, kib;
    for (char line[256]; fgets(line, sizeof line, file);)
        if (sscanf(line, "Private_Clean: %ld", &kib) == 1 || sscanf(line, "Private_Dirty: %ld", &kib) == 1)
            total += kib;
    fclose(file);
    return total;
}

int main(void)
{
    MPI_Init(NULL, NULL);
    long rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD), sum, most;
    CHECK_OK(MPI_Allreduce(&rank, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD));
    CHECK_EQUAL(sum, size * (size - 1) / 2);
    long own = private_kib();
    CHECK_OK(MPI_Allreduce(&own, &most, 1, MPI_LONG, MPI_MAX, MPI_COMM_WORLD));
    if (!rank)
        printf("the largest rank has %ld KiB of private memory\n", most);
#ifndef __SANITIZE_ADDRESS__
    CHECK(most > 0 && most < PRIVATE_LIMIT_KIB);
#endif
    return finish();
}
