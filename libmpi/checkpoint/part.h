/* Making this rank's part of a checkpoint: a memfd with the sizes of the window's regions, and then their contents. */
#pragma once

#include "libmpi/rma/window.h"

/* `*bytes` gets the size of the contents. The caller closes `*fd`, unless it is -1, whatever the result. */
int hf_part_make(const struct hf_win *win, int *fd, uint64_t *bytes);
