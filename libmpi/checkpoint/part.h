/* Handing this rank's part of a checkpoint to its daemon. */
#pragma once

#include "libmpi/client/checkpoints.h"
#include "libmpi/rma/window.h"

/* Stores the regions as this rank's part, copying only the pages that have changed since the newest version. `*bytes`
 * gets the regions' total size. The daemon then makes the part's redundant copies in the background, and
 * hf_daemon_take_receipt gives the result. */
int hf_part_store(const struct hf_part_label *label, const struct hf_region *regions, size_t count, uint64_t *bytes);

/* The daemon's memory for a part that is being written. */
struct hf_part_room {
    struct hf_loan loan;
    struct hf_mapping *mappings[HF_LAYER_LIMIT];
};

enum { HF_ONE_REGION_TRAILER_BYTES = 2 * sizeof(uint64_t) };

/* These store a part in two steps, of which the second allocates no memory. The part has one region, which is made of
 * `pieces` of host memory. They must fill all of `bytes` but the trailer. hf_part_fill sets errno if it fails. */
int hf_part_begin(const struct hf_part_label *label, uint64_t bytes, struct hf_part_room *room);
bool hf_part_fill(const struct hf_part_room *room, const struct hf_region *pieces, size_t count,
                  uint64_t *changed_bytes);

/* Keeps the room's mappings while other parts are stored. */
void hf_part_hold(const struct hf_part_room *room, bool holds);

/* Faults in the room's memory from `*page` on, so that filling it is quick. Returns false if it stops at `until_ms`
 * with more to do. The room must be held, and the library's lock need not be. */
bool hf_part_populate(const struct hf_part_room *room, uint64_t *page, uint64_t until_ms);
