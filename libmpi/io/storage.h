/* The system calls on a file. None needs the library's lock. */
#pragma once

#include "libmpi/io/file.h"

/* Returns the MPI error class for errno, and sets the error's text to "cannot VERB PATH: cause". */
int hf_storage_fail(const char *verb, const char *path) HF_COLD;

/* Call before changing a file. Waits until this node's lease is valid, so that a rank on an evicted node cannot
 * overwrite what its replacement wrote. If the node has been evicted, the wait ends when its daemon kills this
 * process. */
void hf_storage_await_lease(void);

/* Each adds the number of bytes read or written to `*moved`. A read stops at the end of the file. */
int hf_storage_read(const struct hf_file *file, void *bytes, MPI_Count size, MPI_Offset offset, MPI_Count *moved);
int hf_storage_write(struct hf_file *file, const void *bytes, MPI_Count size, MPI_Offset offset, MPI_Count *moved);

/* Independent I/O: reads or writes `data` at the file offsets that `pattern` describes. */
int hf_storage_transfer(struct hf_file *file, bool writing, struct hf_data data, const struct hf_datatype *pattern,
                        MPI_Count *moved);

/* Notes in `file` whether this process may have created it, and the properties of its file system, such as whether that
 * is local to this node. */
int hf_storage_inspect(struct hf_file *file);

/* Opens the folder that the file is in. Returns its descriptor, or -1. */
int hf_storage_open_folder(const struct hf_file *file);

int hf_storage_flush(struct hf_file *file);

/* On a file system such as NFS: flushes this node's writes to the server, and invalidates its cache. */
void hf_storage_refresh(const struct hf_file *file);

/* Sets a byte-range lock without waiting. `kind` is F_RDLCK, F_WRLCK or F_UNLCK. On a conflict it returns false with
 * errno EAGAIN. */
bool hf_storage_try_lock(const struct hf_file *file, int kind, MPI_Offset offset, MPI_Count size);
