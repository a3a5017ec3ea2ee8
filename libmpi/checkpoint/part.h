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

/* These store a part in two steps, so that a snapshot can take the second while it may not allocate memory.
 * hf_part_begin borrows `bytes` from the daemon. hf_part_fill copies in `pieces` of host memory, as a single region;
 * their sizes must add up to `bytes` - HF_ONE_REGION_TRAILER_BYTES. hf_part_fill sets errno if it fails. */
int hf_part_begin(const struct hf_part_label *label, uint64_t bytes, struct hf_part_room *room);
bool hf_part_fill(const struct hf_part_room *room, const struct hf_region *pieces, size_t count,
                  uint64_t *changed_bytes);

/* Pins this process's mappings of `room`, so that storing other parts cannot unmap them. If `holds` is false, unpins
 * them. */
void hf_part_hold(const struct hf_part_room *room, bool holds);

/* Faults in the memory of `room` from page `*page` on, so that hf_part_fill is quick. Returns false if the time
 * `until_ms` comes first; `*page` then says where to resume. Call hf_part_hold first. The library's lock is not
 * needed. */
bool hf_part_populate(const struct hf_part_room *room, uint64_t *page, uint64_t until_ms);
