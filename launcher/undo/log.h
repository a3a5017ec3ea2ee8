/* Logs what a change is about to destroy. These functions allocate no memory. If one fails, the change is made all the
 * same, and the epoch is spoiled. A path is relative to `folder`, as in openat. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum hf_change {
    HF_MAY_CREATE, /* the path may be created, or the file may grow */
    HF_WAS_CREATED,
    HF_DESTROYS, /* what the path holds is removed or replaced */
};

/* With `follows`, a symbolic link stands for its target. Returns false if the path is not a file, a folder or a link,
 * so that opening it may block. */
bool hf_log_path(int folder, const char *path, bool follows, enum hf_change change);
void hf_log_rename(int from_folder, const char *from, int to_folder, const char *to);

enum { HF_AT_POSITION = -1 };
#define HF_TO_THE_END UINT64_MAX

/* Logs a write of `size` bytes at `offset`. Returns false if `fd` is not a file that is logged. */
bool hf_log_write(int fd, int64_t offset, uint64_t size);

/* Logs all that stdio may overwrite in the file before its next seek, since its own writes cannot be intercepted. */
void hf_log_stream(int fd);

/* Logs the files that this process has open for writing, at the start of an epoch. */
void hf_log_open_files(void);
