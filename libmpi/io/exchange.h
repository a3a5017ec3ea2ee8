/* The inside of a collective read or write, shared by the code that plans it and the code that runs its rounds. */
#pragma once

#include "libmpi/datatype/slice.h"
#include "libmpi/io/aggregate.h"

/* What each member tells all others first. One that has no bytes takes part only as an aggregator. */
struct hf_summary {
    MPI_Count low, high, bytes, runs;
    MPI_Count file_size;
    struct hf_aggregation hints;
};

/* The bytes of one member that lie in one aggregator's domain. Both of them keep one. */
struct hf_stream {
    int peer;
    MPI_Offset domain;           /* where that starts */
    struct hf_datatype *pattern; /* where the bytes lie in the file */
    MPI_Count first;             /* their position in the member's data */
    MPI_Count begin, end;        /* which of them this round moves */
    void *description;           /* the pattern, on its way to the aggregator */
    MPI_Count description_size;
};

struct hf_exchange {
    struct hf_piece *piece;
    struct hf_team team;
    struct hf_summary *summaries;
    bool aggregating;
    MPI_Count bytes; /* of this member's, which a read cuts at the end of the file */
    MPI_Count window_bytes;
    struct hf_stream *own, *served;
    size_t own_count, served_count;
    /* The part of the file that this aggregator holds in this round, and the room for it and for its mask. */
    MPI_Offset window_start, window_end;
    char *window;
    MPI_Count room;
    int own_error, fatal_error;
    MPI_Count outcome;
};

/* Adds the next round to the schedule. It is a schedule's step, and `argument` is the exchange. */
int hf_exchange_round(void *argument);

/* For a step that cannot go on. The others would wait for ever, so it revokes the file. */
int hf_exchange_abandon(struct hf_exchange *exchange, int error);
