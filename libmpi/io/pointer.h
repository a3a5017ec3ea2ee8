/* File pointers. The shared one lives at the group's first rank, and the others move it by message, so it needs no lock
 * or second file from the file system. */
#pragma once

#include "libmpi/io/file.h"

void hf_pointer_service_start(struct hf_file *file);
void hf_pointer_service_stop(struct hf_file *file);

/* Each moves the shared pointer past `bytes`, and gives their position. The second is collective, and places the
 * members' bytes in rank order. The first ends with an error when any member dies, since the first rank may then close
 * the file without waiting. */
int hf_pointer_claim(struct hf_file *file, MPI_Count bytes, MPI_Count *position);
int hf_pointer_claim_in_order(struct hf_file *file, MPI_Count bytes, MPI_Count *position);

int hf_file_seek(struct hf_file *file, MPI_Offset offset, int whence);
int hf_file_seek_shared(struct hf_file *file, MPI_Offset offset, int whence);
int hf_file_get_position(const struct hf_file *file, MPI_Offset *offset);
int hf_file_get_position_shared(struct hf_file *file, MPI_Offset *offset);
int hf_file_get_byte_offset(const struct hf_file *file, MPI_Offset offset, MPI_Offset *address);

/* Stops at the largest position, where any access fails. */
static inline MPI_Count hf_pointer_advance(MPI_Count *pointer, MPI_Count bytes)
{
    MPI_Count before = *pointer;
    *pointer += HF_MIN(bytes, INT64_MAX - before);
    return before;
}
