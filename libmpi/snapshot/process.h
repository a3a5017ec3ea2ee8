/* Saves and restores the process's state in the kernel: signal actions, timers, limits, umask and memory layout. */
#pragma once

#include "libmpi/snapshot/image.h"

/* Saves the process's kernel state in `header`, and in static variables that the image includes. Returns NULL on
 * success, or else why the process cannot be saved. */
const char *hf_process_note(struct hf_image_header *header);
bool hf_process_has_children(void);

/* Gives a restored process its saved signal actions, timers, limits and umask. Also makes MPI_Wtime go on from its
 * value at the snapshot. */
void hf_process_restore(void);
