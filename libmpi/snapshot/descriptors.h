/* Lists the program's open files, for a snapshot to save. */
#pragma once

#include "libmpi/snapshot/listing.h"

/* Adds the working directory and the open descriptors to `listing`. Returns false if something cannot be saved.
 * `stream_inodes` identifies the daemon's pipes for stdin, stdout and stderr. To estimate the image's size while the
 * program runs, pass NULL: only the descriptors of deleted files are then listed, and none is disturbed. */
bool hf_descriptors_list(struct hf_listing *listing, const uint64_t stream_inodes[3]);

/* Updates the listed size of each file that has shrunk. Call it once all ranks are stopped, since a rank that was still
 * running may have truncated a file after this rank listed it. */
void hf_descriptors_settle(const struct hf_listing *listing);

/* Syncs the files that are open for writing, so that data written before the snapshot survives this node's loss. Files
 * on the node's own disks are synced only if `all`. */
void hf_descriptors_sync(const struct hf_listing *listing, bool all);

/* Returns how many bytes the process has read from its standard input, which is the pipe `inode`. `written` is how many
 * have been written to the pipe. Sets `*fd` to a descriptor of the pipe, or -1. */
uint64_t hf_input_position(uint64_t inode, uint64_t written, int *fd);

/* Returns one of this process's descriptors of the pipe `inode`, or -1. */
int hf_pipe_find(uint64_t inode);
