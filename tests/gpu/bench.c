/* Times messages, packing, reductions and checkpoints of GPU buffers on two ranks, each beside a bare copy by the
 * driver. Prints medians, in microseconds. */
#include "tests/gpu/buffers.h"

enum { MOST_REPEATS = 201, LARGEST = 1024 * MIB, WINDOW = 8 };

static int rank;
static char *out, *in, *pinned;
static size_t size;
static MPI_Datatype type;

static int compare(const void *one, const void *other)
{
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

static void report(void (*step)(void), int per_step)
{
    double times[MOST_REPEATS];
    int repeats = size <= MIB ? MOST_REPEATS : size <= 16 * MIB ? 21 : 5;
    step();
    CHECK_OK(MPI_Barrier(MPI_COMM_WORLD));
    for (int i = 0; i < repeats; i++) {
        times[i] = -MPI_Wtime();
        step();
        times[i] += MPI_Wtime();
    }
    qsort(times, (size_t)repeats, sizeof *times, compare);
    if (!rank)
        printf(" %11.1f", times[repeats / 2] * 1e6 / per_step);
}

static void copy(void *to, const void *from)
{
    CUDA(cuMemcpy, to, from, size);
    CHECK(!cuda.cuCtxSynchronize());
}

static void copy_on_gpu(void)
{
    if (!rank)
        copy(in, out);
}

static void pass(void *from, void *to, int count, MPI_Datatype of, int sender)
{
    CHECK_OK(rank == sender ? MPI_Send(from, count, of, !rank, 0, MPI_COMM_WORLD)
                            : MPI_Recv(to, count, of, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
}

static void stream(void)
{
    for (int i = 0; i < WINDOW; i++)
        pass(out, in, (int)size, MPI_BYTE, 0);
    pass(NULL, NULL, 0, MPI_BYTE, 1);
}

/* What a program does with an MPI that takes no GPU buffers. */
static void stream_by_hand(void)
{
    for (int i = 0; i < WINDOW; i++) {
        if (!rank)
            copy(pinned, out);
        pass(pinned, pinned, (int)size, MPI_BYTE, 0);
        if (rank)
            copy(in, pinned);
    }
    pass(NULL, NULL, 0, MPI_BYTE, 1);
}

static void ping_pong(void)
{
    pass(out, in, (int)size, MPI_BYTE, 0);
    pass(out, in, (int)size, MPI_BYTE, 1);
}

static void ping_pong_on_host(void)
{
    pass(pinned, pinned, (int)size, MPI_BYTE, 0);
    pass(pinned, pinned, (int)size, MPI_BYTE, 1);
}

static void pack(void)
{
    if (!rank)
        CHECK_OK(MPI_Pack(out, 1, type, in, (int)size, &(int){0}, MPI_COMM_SELF));
}

static void allreduce(void)
{
    CHECK_OK(MPI_Allreduce(out, in, (int)(size / sizeof(float)), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD));
}

static void allreduce_by_hand(void)
{
    copy(pinned, out);
    CHECK_OK(MPI_Allreduce(MPI_IN_PLACE, pinned, (int)(size / sizeof(float)), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD));
    copy(in, pinned);
}

static void checkpoint(void)
{
    CHECK_OK(MPIX_Comm_checkpoint(MPI_COMM_WORLD, "state", 1, (void *[]){out}, &(MPI_Aint){(MPI_Aint)size},
                                  &(MPI_Count){0}));
}

int main(int argc, char **argv)
{
    static const size_t sizes[] = {8, 4 * KIB, 64 * KIB, 256 * KIB, MIB, 16 * MIB, 256 * MIB, LARGEST};
    CHECK_OK(MPI_Init(&argc, &argv));
    start_cuda();
    rank = rank_in(MPI_COMM_WORLD);
    pinned = make(HOST, LARGEST, 0);
    CUDA(cuMemHostRegister_v2, pinned, LARGEST, 0);
    if (!rank)
        puts("      bytes  cudaMemcpy      stream     by hand   ping-pong     on host   pack 8/16   allreduce     by "
             "hand"
             "  checkpoint");
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        size = sizes[i];
        CUDA(cuMemAlloc_v2, (void **)&out, 2 * size);
        CUDA(cuMemAlloc_v2, (void **)&in, size);
        CHECK_OK(MPI_Type_vector((int)(size / sizeof(double)), 1, 2, MPI_DOUBLE, &type));
        CHECK_OK(MPI_Type_commit(&type));
        if (!rank)
            printf("%11zu", size);
        report(copy_on_gpu, 1);
        report(stream, WINDOW);
        report(stream_by_hand, WINDOW);
        report(ping_pong, 2);
        report(ping_pong_on_host, 2);
        report(pack, 1);
        report(allreduce, 1);
        report(allreduce_by_hand, 1);
        report(checkpoint, 1);
        if (!rank)
            puts("");
        CHECK_OK(MPI_Type_free(&type));
        discard(DEVICE, out);
        discard(DEVICE, in);
    }
    return MPI_Finalize();
}
