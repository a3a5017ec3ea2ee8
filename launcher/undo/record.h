/* The log's format. Before a path first changes in an epoch, a file named by the path's hash, KEY, records what the
 * path was. Before a file's old bytes are overwritten, they are copied: block N to KEY.N, or all that the file has to
 * KEY.whole. Each of these files is linked into place when it is complete, so of several processes the first wins. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { HF_UNDO_FORMAT = 1, HF_UNDO_BLOCK_BYTES = 1 << 20, HF_UNDO_KEY_LENGTH = 32 };

#define HF_UNDO_WHOLE ".whole"

/* The path follows, and then a symbolic link's target. Each ends in a zero byte. */
struct hf_undo_record {
    uint32_t format;
    uint32_t mode; /* as in struct stat; 0 if the path did not exist */
    uint64_t size, inode;
    int64_t modified_s, modified_ns;
};

/* Copies up to `size` bytes from `offset` in one file to the other's current position. On failure, returns false and
 * sets errno. */
bool hf_undo_copy(int from, off_t offset, uint64_t size, int to);
