/* Checks that all ranks of a group have opened the same file, and not separate node-local files. */
#pragma once

#include "libmpi/io/file.h"

/* What rank 0 tells the other ranks about the file that it opened. */
struct hf_file_identity {
    MPI_Count inode; /* 0 if inode numbers may differ from node to node */
    MPI_Count mark;  /* the offset of a byte that rank 0 has locked, or 0 */
    MPI_Count size, name_hash;
};

/* Returns the identity of rank 0's file, and is called only there. On a node-local file system it also locks a byte for
 * the other ranks to look for. hf_identity_unmark unlocks the byte once they have checked. */
struct hf_file_identity hf_identity_mark(const struct hf_file *file);
void hf_identity_unmark(const struct hf_file *file, const struct hf_file_identity *identity);

/* Returns true if this rank's file is certainly neither rank 0's file, which `first` describes, nor an acceptable
 * read-only copy of it. */
bool hf_identity_differs(const struct hf_file *file, const struct hf_file_identity *first);
