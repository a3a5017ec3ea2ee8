/* The undo log's format. Before a path first changes in an epoch (the time between two snapshots), its state is
 * recorded in a file named KEY, the hash of the path. Before a file's old bytes are overwritten, block N is copied to
 * KEY.N, or the whole file to KEY.whole. Each of these files gets its name by a hard link once it is complete, so if
 * several processes log the same thing, the first one wins. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum { HF_UNDO_FORMAT = 1, HF_UNDO_BLOCK_BYTES = 1 << 20, HF_UNDO_KEY_LENGTH = 32 };

#define HF_UNDO_WHOLE ".whole"

/* The start of a KEY file. The path follows, and then its target if it is a symbolic link. Each ends in a zero byte. */
struct hf_undo_record {
    uint32_t format;
    uint32_t mode; /* as in struct stat; 0 if the path did not exist */
    uint64_t size, inode;
    int64_t modified_s, modified_ns;
};

/* Copies up to `size` bytes from `offset` in one file to the other's current position. On failure, returns false and
 * sets errno. */
bool hf_undo_copy(int from, off_t offset, uint64_t size, int to);
