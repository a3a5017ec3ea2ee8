/* File pointers. Rank 0 keeps the shared pointer and the other ranks update it by message, so it needs no file lock or
 * extra file. */
#pragma once

#include "libmpi/io/file.h"

void hf_pointer_service_start(struct hf_file *file);
void hf_pointer_service_stop(struct hf_file *file);

/* These advance the shared file pointer by `bytes`, and set `*position` to where this rank's data goes. The `_in_order`
 * form is collective, and places the data in rank order. hf_pointer_claim fails once any rank of the group has died,
 * because rank 0, which keeps the pointer, may then close the file early and stop answering. */
int hf_pointer_claim(struct hf_file *file, MPI_Count bytes, MPI_Count *position);
int hf_pointer_claim_in_order(struct hf_file *file, MPI_Count bytes, MPI_Count *position);

int hf_file_seek(struct hf_file *file, MPI_Offset offset, int whence);
int hf_file_seek_shared(struct hf_file *file, MPI_Offset offset, int whence);
int hf_file_get_position(const struct hf_file *file, MPI_Offset *offset);
int hf_file_get_position_shared(struct hf_file *file, MPI_Offset *offset);
int hf_file_get_byte_offset(const struct hf_file *file, MPI_Offset offset, MPI_Offset *address);

/* Adds `bytes` to `*pointer`, and returns the old value. Instead of overflowing, the pointer stops at INT64_MAX, a
 * position at which any read or write fails. */
static inline MPI_Count hf_pointer_advance(MPI_Count *pointer, MPI_Count bytes)
{
    MPI_Count before = *pointer;
    *pointer += HF_MIN(bytes, INT64_MAX - before);
    return before;
}
