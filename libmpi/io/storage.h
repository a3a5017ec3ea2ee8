/* The system calls behind MPI-IO. These functions may be called without the library's lock. */
#pragma once

#include "libmpi/io/file.h"

/* Returns the MPI error class for errno, and sets the error's text to "cannot VERB PATH: cause". */
int hf_storage_fail(const char *verb, const char *path) HF_COLD;

/* Waits until this node holds a lease, which shows that it has not been evicted. Call before changing a file, so that
 * an evicted rank cannot overwrite what its replacement wrote. On an evicted node the wait lasts until the daemon kills
 * this process. */
void hf_storage_await_lease(void);

/* These read or write `size` bytes at `offset`, and add the number of bytes transferred to `*moved`. A read stops at
 * the end of the file. */
int hf_storage_read(const struct hf_file *file, void *bytes, MPI_Count size, MPI_Offset offset, MPI_Count *moved);
int hf_storage_write(struct hf_file *file, const void *bytes, MPI_Count size, MPI_Offset offset, MPI_Count *moved);

/* Reads or writes `data` without involving other ranks. The displacements of the datatype `pattern` are the file
 * offsets to use. */
int hf_storage_transfer(struct hf_file *file, bool writing, struct hf_data data, const struct hf_datatype *pattern,
                        MPI_Count *moved);

/* Examines a newly opened file, and records in `file` whether this open may have created it and what kind of file
 * system it is on (local to the node, NFS or other). */
int hf_storage_inspect(struct hf_file *file);

/* Opens the folder that the file is in. Returns its descriptor, or -1. */
int hf_storage_open_folder(const struct hf_file *file);

int hf_storage_flush(struct hf_file *file);

/* Flushes this node's writes to the server and invalidates the node's cached data, if the file is on NFS. Otherwise it
 * does nothing. */
void hf_storage_refresh(const struct hf_file *file);

/* Sets a byte-range lock without waiting. `kind` is F_RDLCK, F_WRLCK or F_UNLCK. On a conflict it returns false with
 * errno EAGAIN. */
bool hf_storage_try_lock(const struct hf_file *file, int kind, MPI_Offset offset, MPI_Count size);
