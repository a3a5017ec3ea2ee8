/* A long message between GPUs on a node is copied once, and the mappings that this takes do not go stale or hold
 * memory. */
// RUN: HOLDFAST_GPU_IPC_CACHE=8M -n 2
#include "tests/gpu/buffers.h"

static int rank;

/* Sends from rank 0's fresh allocation to rank 1, and checks whether the message went by IPC. */
static void pass(enum memory kind, size_t allocated, size_t size, bool by_ipc)
{
    static unsigned seed;
    unsigned long long before = ipc_bytes();
    char *buffer = make(kind, rank ? size : allocated, rank ? 0 : ++seed);
    if (rank) {
        char *expected = pattern(allocated, ++seed);
        CHECK_OK(MPI_Recv(buffer, (int)size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
        CHECK(holds(buffer, expected + allocated - size, size));
        CHECK_EQUAL(ipc_bytes() - before, by_ipc ? size : 0);
        free(expected);
    } else {
        CHECK_OK(MPI_Send(buffer + allocated - size, (int)size, MPI_BYTE, 1, 0, MPI_COMM_WORLD));
    }
    discard(kind, buffer);
}

static size_t free_memory(void)
{
    size_t bytes;
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    CUDA(cuMemGetInfo_v2, &bytes, &(size_t){0});
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    return bytes;
}

/* After a revoke, the sender may reuse its buffer at once. A receiver that has not heard yet must not take the new
 * contents for the message. */
static void test_withdrawn_offer(void)
{
    MPI_Comm comm;
    MPI_Request request;
    MPI_Message message;
    CHECK_OK(MPI_Comm_dup(MPI_COMM_WORLD, &comm));
    char *buffer = make(DEVICE, MIB, 1);
    if (rank) {
        CHECK_OK(MPI_Mprobe(0, 0, comm, &message, MPI_STATUS_IGNORE));
        CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
        CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
        CHECK_EQUAL(MPI_Mrecv(buffer, MIB, MPI_BYTE, &message, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    } else {
        CHECK_OK(MPI_Isend(buffer, MIB, MPI_BYTE, 1, 0, comm, &request));
        CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
        CHECK_OK(MPIX_Comm_revoke(comm));
        CHECK_EQUAL(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
        fill(buffer, MIB, 2);
        CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    }
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    discard(DEVICE, buffer);
    CHECK_OK(MPI_Comm_free(&comm));
}

static void test_reset(void)
{
    CUcontext context;
    MPI_Datatype type = shape(1, 12000);
    for (int round = 0; round < 2; round++) {
        char *buffer = make(DEVICE, span_of(12000), 1);
        CHECK_OK(MPI_Bcast(buffer, 1, type, 0, MPI_COMM_WORLD));
        CHECK(holds_pattern(buffer, span_of(12000), 1));
        pass(DEVICE, MIB, MIB, true);
        CUDA(cuCtxPopCurrent_v2, &context);
        CUDA(cuDevicePrimaryCtxReset_v2, 0);
        start_cuda();
    }
    CHECK_OK(MPI_Type_free(&type));
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    start_cuda();
    return_errors();
    rank = rank_in(MPI_COMM_WORLD);
    pass(DEVICE, MIB, 100, false);
    size_t at_first = free_memory();
    for (size_t i = 0; i < 12; i++)
        pass(DEVICE, 3 * MIB + i % 3 * MIB, 100 * KIB + i, true);
    pass(DEVICE, 64 * MIB, 100 * KIB, false);
    pass(DEVICE, 64 * MIB, 16 * MIB, true);
    CHECK(free_memory() + 16 * MIB >= at_first);
    pass(POOLED, 2 * MIB, 2 * MIB, false);
    pass(MANAGED, 2 * MIB, 2 * MIB, false);
    test_withdrawn_offer();
    test_reset();
    return finish();
}
