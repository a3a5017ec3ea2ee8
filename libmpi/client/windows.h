/* The memory that a window's ranks on one node share. The daemon creates it, and releases any locks in it that a dead
 * rank held. */
#pragma once

#include "proto/base/procs.h"

/* Asks the daemon for a window's shared memory, and sets `*fd` to its descriptor, or to -1. Returns 0 or an errno.
 * `flavor` is an MPI_WIN_FLAVOR_ constant. Frees `group`. Call hf_daemon_close_window even after an error. */
int hf_daemon_open_window(uint64_t context, int flavor, struct hf_runs group, uint64_t bytes, int *fd);
void hf_daemon_close_window(uint64_t context);
