/* Shows on a terminal how far a long write or restore of a checkpoint has got. */
#pragma once

#include "types.pb-c.h"

void hf_progress_take(const Hf__Progress *progress);
