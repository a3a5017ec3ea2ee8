/* Lists the process's memory, for a snapshot to save. */
#pragma once

#include "libmpi/snapshot/listing.h"

/* An RMA window's shared memory. Each of the ranks that share the memory saves one slice of it. */
struct hf_window_memory {
    const struct hf_win *win;
    struct hf_runs group;
};

/* Adds the process's mappings and their pages to `listing`. If `windows` is NULL, RMA windows are left out. Returns
 * false if something cannot be saved. */
bool hf_memory_list(struct hf_listing *listing, const struct hf_window_memory *windows, size_t window_count);

/* Makes the listed pages that lack PROT_READ readable, so that they can be copied. If `exposes` is false, gives them
 * their old protection back. */
void hf_memory_expose(const struct hf_listing *listing, bool exposes);

/* Fills in `stamp`, which identifies the file's version. Returns false if the file is unreadable or not a regular
 * file. */
bool hf_file_stamp(int fd, struct hf_file_stamp *stamp);

/* Returns false, with the reason in `listing`, if the address space is so large that listing it would take too long. */
bool hf_memory_can_be_listed(struct hf_listing *listing);
