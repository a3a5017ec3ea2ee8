/* Partitioned communication. */
// RUN: -n 1
// RUN: -n 3 --virtual-nodes 2
#include <limits.h>
#include <sys/mman.h>

#include "tests/support/check.h"

#define WORLD MPI_COMM_WORLD

enum { COUNT = 120000 };

static int rank, next, previous;
static int out[2 * COUNT], in[2 * COUNT];

static void free_both(MPI_Request requests[2])
{
    CHECK_OK(MPI_Request_free(&requests[0]));
    CHECK_OK(MPI_Request_free(&requests[1]));
}

/* Each side has its own partitions, and with a stride of 2 uses every other int. */
static void data_arrives(int send_partitions, int send_stride, int receive_partitions, int receive_stride)
{
    MPI_Datatype spaced;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int count;
    CHECK_OK(MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced));
    CHECK_OK(MPI_Type_commit(&spaced));
    CHECK_OK(MPI_Precv_init(in, receive_partitions, COUNT / receive_partitions, receive_stride == 2 ? spaced : MPI_INT,
                            previous, 1, WORLD, MPI_INFO_NULL, &requests[0]));
    CHECK_OK(MPI_Psend_init_c(out, send_partitions, COUNT / send_partitions, send_stride == 2 ? spaced : MPI_INT, next,
                              1, WORLD, MPI_INFO_NULL, &requests[1]));
    CHECK_OK(MPI_Type_free(&spaced));
    for (int run = 0; run < 2; run++) {
        for (long i = 0; i < COUNT; i++)
            out[i * send_stride] = (int)i + run + rank;
        CHECK_OK(MPI_Startall(2, requests));
        for (int partition = send_partitions - 1; partition >= send_partitions / 2; partition--)
            CHECK_OK(MPI_Pready(partition, requests[1]));
        CHECK_OK(MPI_Pready_range(0, send_partitions / 2 - 1, requests[1]));
        CHECK_OK(MPI_Waitall(2, requests, statuses));
        CHECK_OK(MPI_Get_count(&statuses[0], MPI_INT, &count));
        CHECK(count == COUNT && statuses[0].MPI_SOURCE == previous && statuses[0].MPI_TAG == 1);
        for (long i = 0; i < COUNT; i++)
            CHECK_EQUAL(in[i * receive_stride], i + run + previous);
    }
    free_both(requests);
}

static int has_arrived(MPI_Request request, int partition)
{
    int arrived;
    CHECK_OK(MPI_Parrived(request, partition, &arrived));
    return arrived;
}

static void partitions_arrive_one_by_one(void)
{
    MPI_Request requests[2];
    CHECK_OK(MPI_Precv_init_c(in, 2, 2, MPI_INT, previous, 2, WORLD, MPI_INFO_NULL, &requests[0]));
    CHECK_OK(MPI_Psend_init(out, 4, 1, MPI_INT, next, 2, WORLD, MPI_INFO_NULL, &requests[1]));
    CHECK(has_arrived(requests[0], 0) && has_arrived(MPI_REQUEST_NULL, 0));
    CHECK_EQUAL(MPI_Pready(0, requests[1]), MPI_ERR_REQUEST);
    CHECK_OK(MPI_Startall(2, requests));
    out[3] = 70 + rank;
    CHECK_OK(MPI_Pready_list(3, (int[]){0, 3, 2}, requests[1]));
    CHECK_EQUAL(MPI_Pready(3, requests[1]), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Pready(4, requests[1]), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Pready(1, requests[0]), MPI_ERR_REQUEST);
    while (!has_arrived(requests[0], 1))
        continue;
    CHECK(in[3] == 70 + previous && !has_arrived(requests[0], 0));
    CHECK_OK(MPI_Barrier(WORLD));
    CHECK_OK(MPI_Pready(1, requests[1]));
    CHECK_OK(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE));
    free_both(requests);
}

static void requests_pair_in_order_of_making_and_apart_from_other_messages(void)
{
    MPI_Request sends[2], receives[2], plain;
    CHECK_OK(MPI_Irecv(&in[2], 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &plain));
    for (int i = 0; i < 3; i++)
        out[i] = 10 + i;
    for (int i = 0; i < 2; i++) {
        CHECK_OK(MPI_Psend_init(&out[i], 1, 1, MPI_INT, next, 3, WORLD, MPI_INFO_NULL, &sends[i]));
        CHECK_OK(MPI_Precv_init(&in[i], 1, 1, MPI_INT, previous, 3, WORLD, MPI_INFO_NULL, &receives[i]));
    }
    CHECK_OK(MPI_Startall(2, receives));
    for (int i = 1; i >= 0; i--) {
        CHECK_OK(MPI_Start(&sends[i]));
        CHECK_OK(MPI_Pready(0, sends[i]));
    }
    CHECK_OK(MPI_Send(&out[2], 1, MPI_INT, next, 3, WORLD));
    CHECK_OK(MPI_Waitall(2, receives, MPI_STATUSES_IGNORE));
    CHECK_OK(MPI_Waitall(2, sends, MPI_STATUSES_IGNORE));
    CHECK_OK(MPI_Wait(&plain, MPI_STATUS_IGNORE));
    CHECK(in[0] == 10 && in[1] == 11 && in[2] == 12);
    free_both(sends);
    free_both(receives);
}

/* Runs a pair of requests to this process once, and returns the receive's error. */
static int run_once(MPI_Request requests[2], int send_partitions, MPI_Status *status)
{
    CHECK_OK(MPI_Startall(2, requests));
    CHECK_OK(MPI_Pready_range(0, send_partitions - 1, requests[1]));
    CHECK_OK(MPI_Wait(&requests[1], MPI_STATUS_IGNORE));
    int error = MPI_Wait(&requests[0], status);
    free_both(requests);
    return error;
}

static void odd_sizes_and_peers(void)
{
    MPI_Request requests[2];
    MPI_Status status;
    in[COUNT / 3] = -5;
    CHECK_OK(MPI_Precv_init(in, 1, COUNT / 3, MPI_INT, previous, 4, WORLD, MPI_INFO_NULL, &requests[0]));
    CHECK_OK(MPI_Psend_init(out, 4, COUNT / 4, MPI_INT, next, 4, WORLD, MPI_INFO_NULL, &requests[1]));
    CHECK_EQUAL(run_once(requests, 4, &status), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(in[COUNT / 3], -5);

    CHECK_OK(MPI_Precv_init(in, 3, 0, MPI_INT, previous, 4, WORLD, MPI_INFO_NULL, &requests[0]));
    CHECK_OK(MPI_Psend_init(out, 0, 5, MPI_INT, next, 4, WORLD, MPI_INFO_NULL, &requests[1]));
    CHECK_OK(run_once(requests, 0, &status));

    CHECK_OK(MPI_Precv_init(in, 2, 1, MPI_INT, MPI_PROC_NULL, 4, WORLD, MPI_INFO_NULL, &requests[0]));
    CHECK_OK(MPI_Psend_init(out, 2, 1, MPI_INT, MPI_PROC_NULL, 4, WORLD, MPI_INFO_NULL, &requests[1]));
    CHECK_OK(run_once(requests, 2, &status));
    CHECK_EQUAL(status.MPI_SOURCE, MPI_PROC_NULL);
    CHECK_EQUAL(MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, 4, WORLD, MPI_INFO_NULL, requests), MPI_ERR_RANK);
}

/* As the Forum's header reaches them, with an int whose register has anything in its upper half. */
__typeof__(MPI_Psend_init) psend_init_of_int __asm__("MPI_Psend_init");
__typeof__(MPI_Precv_init) precv_init_of_int __asm__("MPI_Precv_init");

static void each_header_has_its_own_width(void)
{
    const MPI_Count wide = 1ll << 32;
    MPI_Request requests[2];
    MPI_Status status;
    int count;
    /* There is memory for the whole register's worth, which must not be taken for a sign of its width. */
    void *huge = mmap(NULL, (size_t)(2 * wide), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(huge != MAP_FAILED && !mprotect(huge, 4096, PROT_READ | PROT_WRITE));
    for (int narrow = 0; narrow < 2; narrow++) {
        CHECK_OK(psend_init_of_int(huge, 1, wide + 5, MPI_BYTE, rank, 5, WORLD, MPI_INFO_NULL, &requests[1]));
        /* Cut to an int, the second count would be 0. */
        CHECK_OK(narrow ? precv_init_of_int(in, 1, 5 - wide, MPI_BYTE, rank, 5, WORLD, MPI_INFO_NULL, requests)
                        : MPI_Precv_init(in, 1, wide, MPI_BYTE, rank, 5, WORLD, MPI_INFO_NULL, requests));
        CHECK_OK(run_once(requests, 1, &status));
        CHECK_OK(MPI_Get_count(&status, MPI_BYTE, &count));
        CHECK_EQUAL(count, 5);
    }
    CHECK(!munmap(huge, (size_t)(2 * wide)));
    CHECK_EQUAL(MPI_Psend_init(out, 1, 5 - wide, MPI_INT, rank, 5, WORLD, MPI_INFO_NULL, requests), MPI_ERR_COUNT);
    CHECK_EQUAL(psend_init_of_int(out, 1, UINT_MAX, MPI_INT, rank, 5, WORLD, MPI_INFO_NULL, requests), MPI_ERR_COUNT);
}

int main(void)
{
    MPI_Init(NULL, NULL);
    return_errors();
    int size = size_of(WORLD);
    rank = rank_in(WORLD);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
    data_arrives(1, 1, 1, 1);
    data_arrives(3, 2, 8, 1);
    data_arrives(5, 1, 3, 2);
    data_arrives(2500, 2, 4, 2);
    data_arrives(COUNT, 1, COUNT, 1);
    partitions_arrive_one_by_one();
    requests_pair_in_order_of_making_and_apart_from_other_messages();
    odd_sizes_and_peers();
    each_header_has_its_own_width();
    return finish();
}
