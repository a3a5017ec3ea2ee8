/* Lists the process's memory for an image. */
#pragma once

#include "libmpi/snapshot/listing.h"

/* A window's shared memory, of which each of the logical node's ranks saves a slice. */
struct hf_window_memory {
    const struct hf_win *win;
    struct hf_runs group;
};

/* With `windows` NULL, windows are left out. Returns false if something cannot be saved. */
bool hf_memory_list(struct hf_listing *listing, const struct hf_window_memory *windows, size_t window_count);

/* Makes the listed pages readable that the program has protected, or protects them again. */
void hf_memory_expose(const struct hf_listing *listing, bool exposes);

/* Returns false if the file cannot be read, or is not a regular one. */
bool hf_file_stamp(int fd, struct hf_file_stamp *stamp);

/* Refuses a process whose address space would take too long to list. */
bool hf_memory_can_be_listed(struct hf_listing *listing);
