#pragma once

#include "libmpi/rma/window.h"

/* Sets a new window's hints from the defaults and `info`. `packed` is true if a shared window's memory is contiguous
 * across ranks. */
void hf_hints_init(struct hf_win *win, const struct hf_info *info, bool packed);
