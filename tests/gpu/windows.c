/* One-sided calls from GPU buffers, and on windows in GPU memory, leave what they leave in host memory. */
// RUN: -n 1
// RUN: -n 2
// RUN: -n 2 --virtual-nodes 2
#include "tests/gpu/buffers.h"

enum flavor { CREATED, DYNAMIC, ALLOCATED, FLAVORS };

static int rank, peer;

struct buffers {
    char *origin, *result, *window;
};

static void operate(enum flavor flavor, struct buffers buffers, int ints, int number)
{
    MPI_Win win;
    MPI_Aint span = (MPI_Aint)span_of(ints), at = 0;
    char *memory = buffers.window, *origin = buffers.origin, *result = buffers.result;
    if (flavor == CREATED) {
        CHECK_OK(MPI_Win_create(memory, span, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win));
    } else if (flavor == ALLOCATED) {
        CHECK_OK(MPI_Win_allocate(span, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &win));
        CUDA(cuMemcpy, memory, buffers.window, (size_t)span);
    } else {
        CHECK_OK(MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win));
        CHECK_OK(MPI_Win_attach(win, memory, span));
        CHECK_OK(MPI_Get_address(memory, &at));
        CHECK_OK(MPI_Sendrecv_replace(&at, 1, MPI_AINT, peer, 0, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    }
    MPI_Datatype here = shape(number % SHAPES, ints), there = shape(number % 5, ints);
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_OK(MPI_Get(result, 1, here, peer, at, 1, there, win));
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_OK(MPI_Put(origin, 1, here, peer, at, 1, there, win));
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_OK(MPI_Accumulate(result, ints, MPI_INT, peer, at, ints, MPI_INT, MPI_BXOR, win));
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_OK(MPI_Get_accumulate(origin, 1, here, result, 1, there, peer, at, 1, there, MPI_BXOR, win));
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_OK(MPI_Fetch_and_op(origin, result, MPI_INT, peer, at, MPI_BXOR, win));
    CHECK_OK(MPI_Get(result + 4, 1, MPI_INT, peer, at + 4, 1, MPI_INT, win));
    CHECK_OK(MPI_Win_fence(0, win));
    CHECK_OK(MPI_Compare_and_swap(origin, result + 4, result + 8, MPI_INT, peer, at + 4, win));
    CHECK_OK(MPI_Win_fence(0, win));
    if (flavor == ALLOCATED)
        CUDA(cuMemcpy, buffers.window, memory, (size_t)span);
    CHECK_OK(MPI_Win_free(&win));
    CHECK_OK(MPI_Type_free(&here));
    CHECK_OK(MPI_Type_free(&there));
}

static void try(int ints, int number)
{
    size_t span = span_of(ints);
    unsigned seed = (unsigned)rank * 3;
    enum memory of_origin = number % 4 ? DEVICE : HOST, of_window = number % 4 != 1 ? DEVICE : HOST;
    struct buffers expected = {pattern(span, seed), pattern(span, seed + 1), pattern(span, seed + 2)};
    struct buffers actual = {make(of_origin, span, seed), make(of_origin, span, seed + 1),
                             make(of_window, span, seed + 2)};
    operate(number % FLAVORS, expected, ints, number);
    operate(number % FLAVORS, actual, ints, number);
    if (!holds(actual.result, expected.result, span) || !holds(actual.window, expected.window, span))
        FAIL("case %d of %d ints is wrong", number, ints);
    discard(of_origin, actual.origin);
    discard(of_origin, actual.result);
    discard(of_window, actual.window);
    free(expected.origin);
    free(expected.result);
    free(expected.window);
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    start_cuda();
    rank = rank_in(MPI_COMM_WORLD);
    peer = size_of(MPI_COMM_WORLD) - 1 - rank;
    for (int number = 0; number < 36; number++)
        try(number < 12 ? 24 : number < 30 ? 12000 : 360000, number);
    return finish();
}
