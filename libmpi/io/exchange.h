/* The state of two-phase I/O, shared by aggregate.c, which plans it, and rounds.c, which runs it. */
#pragma once

#include "libmpi/datatype/slice.h"
#include "libmpi/io/aggregate.h"

/* The file range and amount that a rank accesses. The ranks allgather these at the start of two-phase I/O. A rank whose
 * `bytes` is 0 has no data to exchange, but may still serve as an aggregator. */
struct hf_summary {
    MPI_Count low, high, bytes, runs;
    MPI_Count file_size;
    struct hf_aggregation hints;
};

/* The data of one rank that lies in one aggregator's file domain. The rank and the aggregator each keep this struct. */
struct hf_stream {
    int peer;
    MPI_Offset domain;           /* the file offset at which the domain starts */
    struct hf_datatype *pattern; /* a datatype whose displacements are the bytes' file offsets */
    MPI_Count first;             /* the offset of the stream's first byte in the rank's packed data */
    MPI_Count begin, end;        /* the range of the stream's bytes that the current round transfers */
    void *description;           /* `pattern` in serialized form, as the aggregator receives it */
    MPI_Count description_size;
};

struct hf_exchange {
    struct hf_piece *piece;
    struct hf_team team;
    struct hf_summary *summaries;
    bool aggregating;
    MPI_Count bytes; /* how much of its own data this rank reads or writes, less any past the end of file in a read */
    MPI_Count window_bytes;
    struct hf_stream *own, *served;
    size_t own_count, served_count;
    /* The file range that this rank, as an aggregator, buffers in this round. `window` is the buffer, and `room` its
     * size. For a write, the data in the buffer is followed by a mask that says which bytes to write. */
    MPI_Offset window_start, window_end;
    char *window;
    MPI_Count room;
    int own_error, fatal_error;
    MPI_Count outcome;
};

/* Appends the next round of two-phase I/O to the schedule. It runs as a schedule callback, with the hf_exchange as
 * `argument`. */
int hf_exchange_round(void *argument);

/* Ends two-phase I/O after a local error. It revokes the file's communicator, since the other ranks would otherwise
 * wait for this one for ever. */
int hf_exchange_abandon(struct hf_exchange *exchange, int error);
