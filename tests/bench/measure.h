/* The rows of the benchmark. They use only standard MPI, so that the same source builds against every library. */
#pragma once

#include "tests/support/check.h"

struct row {
    const char *name;
    int length; /* of the data, in doubles; if it is 0, a pattern takes the size from its name */
    /* Does the operation `count` times, checking one stamped element each time. Only this is timed. */
    void (*run)(long count);
    /* Checks all the data that a batch left behind. */
    void (*check)(void);
    void (*open)(void), (*close)(void);
    /* Before each batch, for a row with buffers of its own. */
    void (*fill)(void);
};

/* Each list ends with a row that has no name. */
extern const struct row message_rows[], collective_rows[], window_rows[], agreement_rows[], sweep_rows[], floor_rows[];
extern const struct row file_rows[], checkpoint_rows[], exchange_rows[], phase_rows[], overlap_rows[];

extern int rank, size, length;
/* What follows a colon in the row's name, or 0. */
extern size_t sweep_bytes;
/* Before each batch `out` gets the pattern and `in` is cleared. Element 0 is for stamps. */
extern double *out, *in;

/* Within a row's `run`: does something that is not to be timed. */
void untimed(void (*work)(void));

/* Whole numbers, so that sums are exact. They differ from batch to batch. */
double pattern(int of_rank, int index);
void check_pattern(const double *data, int of_rank);

/* How far apart the processors of two ranks are now, as a cache line's round trip; or 0 if that was not opened. */
void open_distance(void);
double distance_seconds(void);
