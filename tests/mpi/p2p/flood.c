/* Small sends to a slow receiver keep their order, and take bounded memory at both ends. */
// RUN: -n 3 -- 10000000
// RUN: -n 3 --virtual-nodes 3 -- 400000
#include <sys/resource.h>

#include "tests/support/check.h"

#define WORLD MPI_COMM_WORLD

enum { RECEIVER, SENDER, BYSTANDER };
enum { BATCH = 100, GROWTH_LIMIT_KIB = 40 * 1024 };

static long peak_kib(void)
{
    struct rusage usage;
    CHECK(!getrusage(RUSAGE_SELF, &usage));
    return usage.ru_maxrss;
}

/* The receiver takes in all that it is sent, and receives none of it, until a send has to wait. */
static void send_all(int total)
{
    int values[BATCH], held_up = 0;
    MPI_Request requests[BATCH];
    for (int sent = 0; sent < total; sent += BATCH) {
        for (int i = 0; i < BATCH; i++) {
            values[i] = sent + i;
            CHECK_OK(MPI_Isend(&values[i], 1, MPI_INT, RECEIVER, 0, WORLD, &requests[i]));
        }
        int complete = held_up;
        for (double start = MPI_Wtime(); !complete && MPI_Wtime() - start < 0.3;)
            CHECK_OK(MPI_Testall(BATCH, requests, &complete, MPI_STATUSES_IGNORE));
        if (!complete || (!held_up && sent + BATCH == total)) {
            held_up = 1;
            CHECK_OK(MPI_Send(NULL, 0, MPI_INT, BYSTANDER, 0, WORLD));
        }
        CHECK_OK(MPI_Waitall(BATCH, requests, MPI_STATUSES_IGNORE));
    }
}

static void receive_all(int total)
{
    CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, BYSTANDER, 0, WORLD, MPI_STATUS_IGNORE));
    for (int expected = 0, value; expected < total; expected++) {
        CHECK_OK(MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE));
        CHECK_EQUAL(value, expected);
    }
}

/* The sanitizer would otherwise hold on to freed memory, and gives each block a wide margin. */
const char *__asan_default_options(void); // NOLINT
const char *__asan_default_options(void)  // NOLINT
{
    return "quarantine_size_mb=1:max_redzone=16:malloc_context_size=0";
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int total = (int)strtol(argv[1], NULL, 10), rank = rank_in(WORLD);
#ifdef __SANITIZE_ADDRESS__
    total = 400000;
#endif
    long before_kib = peak_kib();
    CHECK_OK(MPI_Barrier(WORLD));
    if (rank == SENDER) {
        send_all(total);
    } else if (rank == RECEIVER) {
        receive_all(total);
    } else {
        CHECK_OK(MPI_Recv(NULL, 0, MPI_INT, SENDER, 0, WORLD, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Send(NULL, 0, MPI_INT, RECEIVER, 0, WORLD));
    }
    /* A first connection has its own price, which on an RDMA device is some 60 MiB of UCX's receive buffers. */
    CHECK_OK(MPI_Barrier(WORLD));
    long growth_kib = peak_kib() - before_kib, unflooded_kib = growth_kib;
    CHECK_OK(MPI_Bcast(&unflooded_kib, 1, MPI_LONG, BYSTANDER, WORLD));
    CHECK(growth_kib - unflooded_kib < GROWTH_LIMIT_KIB);
    return finish();
}
