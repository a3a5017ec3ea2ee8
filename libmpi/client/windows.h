/* The memory that a window's ranks on one node share. The daemon creates it, and releases dead ranks' locks. */
#pragma once

#include "proto/base/procs.h"

/* `flavor` is an MPI_WIN_FLAVOR_ constant. Frees `group`. Returns 0 or an errno, and sets `*fd` to the shared memory's
 * descriptor or to -1. Call hf_daemon_close_window even after an error. */
int hf_daemon_open_window(uint64_t context, int flavor, struct hf_runs group, uint64_t bytes, int *fd);
void hf_daemon_close_window(uint64_t context);
