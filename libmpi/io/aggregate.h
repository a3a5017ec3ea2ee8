/* Two-phase collective I/O, which merges the members' small pieces into large ones. */
#pragma once

#include "libmpi/io/file.h"

/* One member's share in a read or a write. */
struct hf_piece {
    struct hf_file *file;
    bool writing;
    struct hf_data data;
    struct hf_datatype *pattern; /* where the data lies in the file */
    bool done;                   /* nothing is left to move */
    MPI_Count moved;
    int error;
    struct hf_exchange *exchange;
};

/* Runs a schedule in the given form. When that has ended, or could not start, the caller hands its outcome to
 * `hf_exchange_end`. If the piece is not done by then, its owner should use independent I/O. */
int hf_exchange_start(struct hf_piece *piece, struct hf_form form);
void hf_exchange_end(struct hf_piece *piece, int outcome);
