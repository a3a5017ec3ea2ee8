/* Checks that the members of a group have all opened one file, and not each a file of its own node's. */
#pragma once

#include "libmpi/io/file.h"

/* What the first rank tells the others of its file. */
struct hf_file_identity {
    MPI_Count inode; /* 0 if the file system's numbers differ from node to node */
    MPI_Count mark;  /* a byte that it has locked, or 0 */
    MPI_Count size, name_hash;
};

/* For the first rank, which removes the mark once the others have looked. */
struct hf_file_identity hf_identity_mark(const struct hf_file *file);
void hf_identity_unmark(const struct hf_file *file, const struct hf_file_identity *identity);

/* Whether this member's file is surely another, and cannot serve as a replica either. */
bool hf_identity_differs(const struct hf_file *file, const struct hf_file_identity *first);
