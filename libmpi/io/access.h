/* All forms of MPI_File_read and MPI_File_write. */
#pragma once

#include "libmpi/io/file.h"

enum hf_how {
    HF_READ = 1 << 0,
    HF_WRITE = 1 << 1,
    HF_AT = 1 << 2,     /* at an explicit offset, and not at the individual file pointer */
    HF_SHARED = 1 << 3, /* at the shared file pointer */
    HF_ALL = 1 << 4,    /* collective */
    HF_ORDERED = HF_SHARED | HF_ALL,
};

/* These read or write: hf_file_access blocks, and hf_file_start does not wait for a collective to finish. `how` is a
 * set of hf_how flags. `offset` is used only with HF_AT. */
int hf_file_access(int how, struct hf_file *file, MPI_Offset offset, const void *buffer, MPI_Count count,
                   const struct hf_datatype *type, MPI_Status *status);
int hf_file_start(int how, struct hf_file *file, MPI_Offset offset, const void *buffer, MPI_Count count,
                  const struct hf_datatype *type, struct hf_request **request);

/* A split collective does all its I/O in the _begin call. The _end call only returns the status and the error. */
int hf_file_begin(int how, struct hf_file *file, MPI_Offset offset, const void *buffer, MPI_Count count,
                  const struct hf_datatype *type);
int hf_file_end(int how, struct hf_file *file, MPI_Status *status);
