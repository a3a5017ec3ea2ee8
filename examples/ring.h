/* The computation that the examples of docs/surviving.md share. Each rank has a stretch of a ring of cells, and each
 * step mixes every cell with the one before it, so a wrong or stale cell anywhere changes the answer.
 *
 * All these examples take the arguments [STEPS [MICROSECONDS-PER-STEP]]. */
#pragma once

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { CELLS = 4096, STEPS_PER_SAVE = 10 };

/* Everything that a rank must save to resume the computation. */
struct state {
    long step;
    uint64_t cells[CELLS];
};

static long steps = 2000, pause_us = 1000;

static inline void read_arguments(int argc, char **argv)
{
    steps = argc > 1 ? strtol(argv[1], NULL, 10) : steps;
    pause_us = argc > 2 ? strtol(argv[2], NULL, 10) : pause_us;
}

static inline int rank_in(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline void begin(struct state *state, MPI_Comm comm)
{
    uint64_t first = (uint64_t)rank_in(comm) * CELLS;
    state->step = 0;
    for (int i = 0; i < CELLS; i++)
        state->cells[i] = first + i;
}

/* Computes steps until the next save is due. Returns an MPI error code. */
static inline int advance(struct state *state, MPI_Comm comm)
{
    int rank = rank_in(comm), size, error;
    MPI_Comm_size(comm, &size);
    do {
        uint64_t before = state->cells[CELLS - 1];
        error = MPI_Sendrecv_replace(&before, 1, MPI_UINT64_T, (rank + 1) % size, 0, (rank + size - 1) % size, 0, comm,
                                     MPI_STATUS_IGNORE);
        for (int i = 0; i < CELLS; i++)
            before = state->cells[i] = state->cells[i] * 0x9e3779b97f4a7c15u + (before >> 7);
        usleep((useconds_t)pause_us);
    } while (!error && ++state->step < steps && state->step % STEPS_PER_SAVE);
    return error;
}

static inline int find_answer(const struct state *state, MPI_Comm comm, uint64_t *answer)
{
    return MPI_Allreduce(&state->cells[CELLS - 1], answer, 1, MPI_UINT64_T, MPI_BXOR, comm);
}

static inline void say_resumed(const struct state *state, MPI_Comm comm)
{
    if (state->step && !rank_in(comm))
        printf("resumed at step %ld\n", state->step);
}

static inline void say_answer(uint64_t answer, MPI_Comm comm)
{
    if (!rank_in(comm))
        printf("answer %016llx\n", (unsigned long long)answer);
}
