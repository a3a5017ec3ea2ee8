/* A signal makes sleep, poll and the like fail with EINTR, whatever SA_RESTART says. The program must not notice the
 * signals of a snapshot, so such a call is made again, with what is left of its timeout. */
#pragma once

#include "libmpi/snapshot/machine.h"

/* The system call that a thread was found in just before it was sent the signal. `number` is -1 if it was in none. */
struct hf_sighting {
    long number;
    uintptr_t sp, pc;
};

struct hf_sighting hf_thread_sight(pid_t id);

struct hf_interruption {
    long number;
    int64_t began_ns;
};

/* Call these at the start and at the end of the signal's handler. The process may be restored in between. */
struct hf_interruption hf_interruption_begin(void *context, struct hf_sighting sighting);
void hf_interruption_end(void *context, struct hf_interruption interruption);
