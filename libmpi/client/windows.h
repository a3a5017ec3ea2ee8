/* The memory that a window's members on one node share. The daemon makes it, and frees the locks of the dead in it. */
#pragma once

#include "proto/base/procs.h"

/* `flavor` is an MPI_WIN_FLAVOR_ constant. Frees `group`. Returns 0 or an errno, and sets `*fd` to the memory or to -1.
 * Close the window whatever the result. */
int hf_daemon_open_window(uint64_t context, int flavor, struct hf_runs group, uint64_t bytes, int *fd);
void hf_daemon_close_window(uint64_t context);
