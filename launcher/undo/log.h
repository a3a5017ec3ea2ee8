/* These functions log what a change to a file is about to destroy. They allocate no memory. If logging fails, the
 * change still goes ahead, and the epoch is marked as impossible to undo. Paths are relative to `folder`, as in
 * openat. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum hf_change {
    HF_MAY_CREATE, /* the path may be created, or the file may grow */
    HF_WAS_CREATED,
    HF_DESTROYS, /* what the path holds is removed or replaced */
};

/* Logs a change to `path`. If `follows` is set and the path is a symbolic link, logs its target instead. Returns false
 * if there is nothing to log, as for a FIFO or a device, which the caller may then block in opening. */
bool hf_log_path(int folder, const char *path, bool follows, enum hf_change change);
void hf_log_rename(int from_folder, const char *from, int to_folder, const char *to);

enum { HF_AT_POSITION = -1 };
#define HF_TO_THE_END UINT64_MAX

/* Logs a write of `size` bytes at `offset`, which may be HF_AT_POSITION for the descriptor's current position. Returns
 * false if writes to `fd` need no logging, as for a pipe or a deleted file. */
bool hf_log_write(int fd, int64_t offset, uint64_t size);

/* Logs all that a stdio stream on `fd` may overwrite before its next seek, since stdio's writes cannot be
 * intercepted. */
void hf_log_stream(int fd);

/* Logs the files that this process has open for writing, at the start of an epoch. */
void hf_log_open_files(void);
