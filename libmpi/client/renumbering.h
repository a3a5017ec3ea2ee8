/* Translates process ids and context ids between the library and the daemon. A process that is restored from a snapshot
 * gets a new id, but its memory is full of the old ids and of contexts made from them. So the library keeps the old
 * ids, and `hf_state.proc_shift` is added in messages to the daemon and subtracted in messages from it. Processes that
 * a restored job spawns use the same numbering as their parents. */
#pragma once

#include "libmpi/base/state.h"

enum hf_direction { HF_FROM_DAEMON = -1, HF_TO_DAEMON = 1 };

/* Translates the ids in a protobuf message, in place, and returns `message`, which may be NULL. */
void *hf_renumber(void *message, enum hf_direction direction);
