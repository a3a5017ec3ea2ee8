/* A restored process has a new id in its job, but its memory is full of the old ids, and of contexts that were made
 * from them. So the library goes on using those, and this module adds `hf_state.proc_shift` to what goes to the daemon
 * and takes it from what comes back. Processes that a restored job spawns adopt their parents' numbers. */
#pragma once

#include "libmpi/base/state.h"

enum hf_direction { HF_FROM_DAEMON = -1, HF_TO_DAEMON = 1 };

/* Renumbers a protobuf message in place. Accepts NULL, and returns `message`. */
void *hf_renumber(void *message, enum hf_direction direction);
