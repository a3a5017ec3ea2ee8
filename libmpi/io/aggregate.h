/* Two-phase collective I/O, which merges the ranks' small accesses into large ones. */
#pragma once

#include "libmpi/io/file.h"

/* One rank's share of a read or write. */
struct hf_piece {
    struct hf_file *file;
    bool writing;
    struct hf_data data;
    struct hf_datatype *pattern; /* a datatype whose displacements are the data's file offsets */
    bool done;                   /* nothing is left to read or write */
    MPI_Count moved;
    int error;
    struct hf_exchange *exchange;
};

/* Runs two-phase I/O, blocking or nonblocking as `form` says. When it has ended, or failed to start, pass its error
 * code to hf_exchange_end. If `piece->done` is still false then, the caller must do the I/O independently. */
int hf_exchange_start(struct hf_piece *piece, struct hf_form form);
void hf_exchange_end(struct hf_piece *piece, int outcome);
