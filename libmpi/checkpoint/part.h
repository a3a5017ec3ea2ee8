/* Making this rank's part of a checkpoint: a file in memory with the window's shape and contents. */
#pragma once

#include "libmpi/rma/window.h"

/* `*bytes` gets the size of the contents. The caller closes `*fd`, unless it is -1, whatever the result. */
int hf_part_make(const struct hf_win *win, int *fd, uint64_t *bytes);
