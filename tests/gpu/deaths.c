/* A rank dies at some instant of a stream of GPU messages. Each message arrives whole or fails, the buffers are left
 * alone afterwards, and the survivors go on. */
// RUN: -n 3 --on-failure continue -- 3000 => 2
// RUN: -n 3 --on-failure continue -- 41000 => 2
// RUN: -n 3 --on-failure continue --virtual-nodes 3 -- 17000 => 2
// RUN: HOLDFAST_SINGLE_COPY=no -n 3 --on-failure continue -- 23000 => 2
#include "tests/gpu/buffers.h"
#include "tests/support/faults.h"

enum { BYTES = 3 * MIB };

static int exchange(char *out, char *in, int peer)
{
    return MPI_Sendrecv(out, BYTES, MPI_BYTE, peer, 0, in, BYTES, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv)
{
    CHECK_OK(MPI_Init(&argc, &argv));
    start_cuda();
    return_errors();
    int rank = rank_in(MPI_COMM_WORLD), error = MPI_SUCCESS;
    char *out = make(DEVICE, BYTES, (unsigned)rank), *in = make(DEVICE, BYTES, 7);
    for (int round = 0; rank < 2 && !(error = exchange(out, in, !rank)); round++) {
        if (rank && !round)
            die_after_us(atol(argv[1]));
        CHECK(holds_pattern(in, BYTES, !rank));
        fill(in, BYTES, 7);
    }
    CHECK_EQUAL(error, rank ? MPI_SUCCESS : MPIX_ERR_PROC_FAILED);
    char *other = make(DEVICE, BYTES, 7);
    fill(in, BYTES, 8);
    CHECK_OK(exchange(out, other, 2 - rank));
    CHECK(holds_pattern(other, BYTES, 2 - (unsigned)rank) && holds_pattern(in, BYTES, 8));
    return finish();
}
