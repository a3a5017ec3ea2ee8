#pragma once

#include "libmpi/rma/window.h"

/* Sets a new window's hints from the defaults and `info`. `packed` is true if, in a shared window, each rank's memory
 * directly follows the previous rank's. */
void hf_hints_init(struct hf_win *win, const struct hf_info *info, bool packed);
