/* Restarts the system calls that a snapshot's signal interrupts, each with what is left of its timeout, so that the
 * program does not notice. SA_RESTART is not enough: sleep, poll and the like fail with EINTR regardless. */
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

/* Call these at the start and at the end of the signal handler. The first notes which system call was interrupted, and
 * the second makes it restart. The process may be saved and restored between the two. */
struct hf_interruption hf_interruption_begin(void *context, struct hf_sighting sighting);
void hf_interruption_end(void *context, struct hf_interruption interruption);
