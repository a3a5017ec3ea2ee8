/* Loads an image into a new process, in two phases. The `stage` functions do all that can fail, and leave the process's
 * own memory and descriptors in place. Once all ranks are ready, the `replace` functions swap in the image's. */
#pragma once

#include "libmpi/checkpoint/source.h"
#include "libmpi/snapshot/image.h"

struct hf_loading {
    struct hf_open_part part;
    struct hf_image_header header;
    struct hf_index index;
    struct hf_snapshot_order order;
};

/* The `stage` functions return an MPI error code. The error's text completes a sentence that starts with "rank N". */

int hf_memory_stage(struct hf_loading *loading);

/* Returns the note that the image's copy of this library gets once it runs. Fill it in before hf_memory_replace. */
struct hf_arrival_note *hf_memory_arrival_note(void);
_Noreturn void hf_memory_replace(void);

int hf_descriptors_stage(struct hf_loading *loading);

/* Moves the image's descriptors to their old numbers, and closes all others except the connection to the daemon.
 * Returns the connection's new number. */
int hf_descriptors_replace(const struct hf_loading *loading);
