/* The state of two-phase I/O, shared by aggregate.c, which plans it, and rounds.c, which runs it. */
#pragma once

#include "libmpi/datatype/slice.h"
#include "libmpi/io/aggregate.h"

/* The file range and amount that a rank accesses, which all ranks allgather first. A rank with no bytes takes part only
 * as an aggregator. */
struct hf_summary {
    MPI_Count low, high, bytes, runs;
    MPI_Count file_size;
    struct hf_aggregation hints;
};

/* The data of one rank that lies in one aggregator's file domain. The rank and the aggregator each keep this struct. */
struct hf_stream {
    int peer;
    MPI_Offset domain;           /* the file offset at which the domain starts */
    struct hf_datatype *pattern; /* where the bytes lie in the file */
    MPI_Count first;             /* the position of the first byte in the rank's data */
    MPI_Count begin, end;        /* the range of the bytes that this round transfers */
    void *description;           /* `pattern` in serialized form, as the aggregator receives it */
    MPI_Count description_size;
};

struct hf_exchange {
    struct hf_piece *piece;
    struct hf_team team;
    struct hf_summary *summaries;
    bool aggregating;
    MPI_Count bytes; /* how much this rank transfers; a read stops at the end of the file */
    MPI_Count window_bytes;
    struct hf_stream *own, *served;
    size_t own_count, served_count;
    /* The file range that this aggregator buffers in this round. For a write, the buffer `window`, of `room` bytes,
     * also holds a mask of the bytes to write. */
    MPI_Offset window_start, window_end;
    char *window;
    MPI_Count room;
    int own_error, fatal_error;
    MPI_Count outcome;
};

/* Adds the next round to the schedule. It is a schedule's step, and `argument` is the exchange. */
int hf_exchange_round(void *argument);

/* Ends two-phase I/O after a local error, by revoking the file. Otherwise the other ranks would wait for ever. */
int hf_exchange_abandon(struct hf_exchange *exchange, int error);
