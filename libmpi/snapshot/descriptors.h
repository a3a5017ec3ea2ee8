/* Lists the program's open files for an image. */
#pragma once

#include "libmpi/snapshot/listing.h"

/* `stream_inodes` are those of the pipes that the daemon gave the rank. Returns false if something cannot be saved.
 * With NULL, only the nameless files are listed, and nothing that the program could notice is done. */
bool hf_descriptors_list(struct hf_listing *listing, const uint64_t stream_inodes[3]);

/* Lowers the files' listed sizes to their present ones, which other ranks may have changed until they too were stopped.
 */
void hf_descriptors_settle(const struct hf_listing *listing);

/* Syncs the files that are being written, so that this node's loss does not take what came before the snapshot. A
 * node's own disks are left out, unless `all`. */
void hf_descriptors_sync(const struct hf_listing *listing, bool all);

/* Returns how much of its standard input the process has read, given how much has been written to that pipe. Sets `*fd`
 * to a descriptor of it, or -1. */
uint64_t hf_input_position(uint64_t inode, uint64_t written, int *fd);

/* Returns a descriptor of the pipe, or -1. */
int hf_pipe_find(uint64_t inode);
