/* For tests of a fabric, which HOLDFAST_NETWORK names. */
#pragma once

#include "tests/mpi/tools/variables.h"
#include "tests/support/faults.h"
#include "tests/support/ucx_leaks.h"

static struct meters meters;

static inline unsigned long long copied_bytes(void)
{
    return reading(&meters, "ucx_bytes_sent") + reading(&meters, "ofi_bytes_sent");
}

/* Returns once both directions are on the fabric. Messages of odd lengths go back and forth meanwhile. */
static inline void move_to_fabric(int peer, MPI_Comm comm)
{
    enum { MOST = 100000 };
    static int out[MOST], in[MOST];
    for (int round = 0, here = 0, there = 0; !here || !there; round++) {
        unsigned long long before = copied_bytes();
        int count = 1 + round % MOST * 7919 % MOST;
        for (int i = 0; i < count; i++)
            out[i] = i + round;
        CHECK_OK(MPI_Sendrecv(out, count, MPI_INT, peer, 0, in, count, MPI_INT, peer, 0, comm, MPI_STATUS_IGNORE));
        CHECK(!memcmp(in, out, (size_t)count * sizeof *in));
        here = copied_bytes() > before;
        CHECK_OK(MPI_Sendrecv(&here, 1, MPI_INT, peer, 0, &there, 1, MPI_INT, peer, 0, comm, MPI_STATUS_IGNORE));
    }
}

static inline void move_all_to_fabric(MPI_Comm comm)
{
    for (int peer = 0; peer < size_of(comm); peer++)
        if (peer != rank_in(comm))
            move_to_fabric(peer, comm);
    meet(comm);
}

static inline void start_on_fabric(int *argc, char ***argv)
{
    CHECK_OK(MPI_Init(argc, argv));
    start_tools();
    return_errors();
    meters = start_meters();
    move_all_to_fabric(MPI_COMM_WORLD);
}

static inline void await_stop(pid_t pid)
{
    while (state_of(pid) != 'T')
        usleep(1000);
}
