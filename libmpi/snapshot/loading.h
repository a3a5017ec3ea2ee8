/* An image that is being loaded into a new process. All that can fail is done first, beside the process's own memory
 * and descriptors. Then, once all ranks are ready, the image takes their place. */
#pragma once

#include "libmpi/checkpoint/source.h"
#include "libmpi/snapshot/image.h"

struct hf_loading {
    struct hf_open_part part;
    struct hf_image_header header;
    struct hf_index index;
    struct hf_snapshot_order order;
};

/* The functions that return an int return an error, whose detail goes on from "rank N". */

int hf_memory_stage(struct hf_loading *loading);

/* Returns where the note for the image's library is to be written. */
struct hf_arrival_note *hf_memory_arrival_note(void);
_Noreturn void hf_memory_replace(void);

int hf_descriptors_stage(struct hf_loading *loading);

/* Closes all descriptors but the image's and the connection to the daemon, and returns that one's new number. */
int hf_descriptors_replace(const struct hf_loading *loading);
