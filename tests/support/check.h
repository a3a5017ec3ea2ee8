/* Checks for MPI test programs. A failed one names its line and ends the job. */
#pragma once

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define FAIL(...)                                       \
    do {                                                \
        fprintf(stderr, "%s:%d: ", __FILE__, __LINE__); \
        fprintf(stderr, __VA_ARGS__);                   \
        fputc('\n', stderr);                            \
        MPI_Abort(MPI_COMM_WORLD, 99);                  \
        abort();                                        \
    } while (0)

#define CHECK(condition)                          \
    do {                                          \
        if (!(condition))                         \
            FAIL("%s does not hold", #condition); \
    } while (0)

#define CHECK_EQUAL(actual, expected)                                               \
    do {                                                                            \
        long long actual_ = (long long)(actual), expected_ = (long long)(expected); \
        if (actual_ != expected_)                                                   \
            FAIL("%s is %lld, not %lld", #actual, actual_, expected_);              \
    } while (0)

#define CHECK_OK(call) CHECK_EQUAL(call, MPI_SUCCESS)

static inline int rank_in(MPI_Comm comm)
{
    int rank;
    CHECK_OK(MPI_Comm_rank(comm, &rank));
    return rank;
}

static inline int size_of(MPI_Comm comm)
{
    int size;
    CHECK_OK(MPI_Comm_size(comm, &size));
    return size;
}

static inline void return_errors(void)
{
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN));
    CHECK_OK(MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN));
}

/* The last thing in main. The runner looks for the line, since a job may exit 0 with ranks lost. */
static inline int finish(void)
{
    CHECK_OK(MPI_Finalize());
    puts("finished");
    return 0;
}
