#pragma once

#include "libmpi/rma/window.h"

/* Gives a new window its hints. `packed` says how a shared window was laid out. */
void hf_hints_init(struct hf_win *win, const struct hf_info *info, bool packed);
