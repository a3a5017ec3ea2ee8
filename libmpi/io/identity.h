/* Checks that all ranks of a group have opened the same file, and not separate node-local files. */
#pragma once

#include "libmpi/io/file.h"

/* What rank 0 tells the other ranks about the file that it opened. */
struct hf_file_identity {
    MPI_Count inode; /* 0 if inode numbers may differ from node to node */
    MPI_Count mark;  /* the offset of a byte that rank 0 has locked, or 0 */
    MPI_Count size, name_hash;
};

/* Called at rank 0. Returns the file's identity and, on a node-local file system, locks a byte for the other ranks to
 * look for. hf_identity_unmark unlocks it once they have checked. */
struct hf_file_identity hf_identity_mark(const struct hf_file *file);
void hf_identity_unmark(const struct hf_file *file, const struct hf_file_identity *identity);

/* Whether this rank's file is certainly not rank 0's, nor an acceptable read-only copy of it. */
bool hf_identity_differs(const struct hf_file *file, const struct hf_file_identity *first);
