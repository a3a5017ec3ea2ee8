/* For MPI test programs in which ranks die. */
#pragma once

#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "tests/support/check.h"

/* A set of ranks in MPI_COMM_WORLD, for jobs of up to 64. */
#define RANK(rank) (1ull << (rank))

static inline void die_if(int condition)
{
    if (condition)
        raise(SIGKILL);
}

/* The kernel sends the signal, at whatever instruction the process has reached. */
static inline void die_after_us(long delay_us)
{
    timer_t timer;
    struct itimerspec due = {.it_value = {delay_us / 1000000, delay_us % 1000000 * 1000 + 1}};
    CHECK(!timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL},
                        &timer));
    CHECK(!timer_settime(timer, 0, &due, NULL));
}

/* As ps shows it. */
static inline char state_of(pid_t pid)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    FILE *file = fopen(path, "r");
    CHECK(file && fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
    fclose(file);
    return state;
}

static inline int world_rank_of(MPI_Group group, int rank)
{
    MPI_Group world;
    int translated;
    CHECK_OK(MPI_Comm_group(MPI_COMM_WORLD, &world));
    CHECK_OK(MPI_Group_translate_ranks(group, 1, &rank, world, &translated));
    CHECK_OK(MPI_Group_free(&world));
    return translated;
}

/* Frees the group. With `in_order`, checks that its members stand as they do in MPI_COMM_WORLD. */
static inline unsigned long long take_ranks(MPI_Group group, int in_order)
{
    unsigned long long ranks = 0;
    int size;
    CHECK_OK(MPI_Group_size(group, &size));
    for (int rank = 0; rank < size; rank++) {
        unsigned long long member = RANK(world_rank_of(group, rank));
        CHECK(in_order ? member > ranks : !(member & ranks));
        ranks |= member;
    }
    CHECK_OK(MPI_Group_free(&group));
    return ranks;
}

static inline unsigned long long members_of(MPI_Comm comm)
{
    MPI_Group group;
    CHECK_OK(MPI_Comm_group(comm, &group));
    return take_ranks(group, 1);
}

static inline unsigned long long failed_in(MPI_Comm comm)
{
    MPI_Group group;
    CHECK_OK(MPIX_Comm_get_failed(comm, &group));
    return take_ranks(group, 0);
}

/* Returns once this process knows of these deaths. */
static inline void await_failures(MPI_Comm comm, unsigned long long ranks)
{
    while ((failed_in(comm) & ranks) != ranks)
        usleep(200);
}

/* Acknowledges up to `count` failures, and returns the running total. */
static inline int acknowledge(MPI_Comm comm, int count)
{
    int total;
    CHECK_OK(MPIX_Comm_ack_failed(comm, count, &total));
    return total;
}

/* A barrier that works whoever has died. */
static inline void meet(MPI_Comm comm)
{
    int error = MPIX_Comm_agree(comm, &(int){0});
    CHECK(error == MPI_SUCCESS || error == MPIX_ERR_PROC_FAILED);
}
