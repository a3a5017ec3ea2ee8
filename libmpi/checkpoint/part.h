/* Handing this rank's part of a checkpoint to its daemon. */
#pragma once

#include "libmpi/client/checkpoints.h"
#include "libmpi/rma/window.h"

/* Stores the regions as this rank's part, copying only the pages that have changed since the newest version. `*bytes`
 * gets the regions' total size. The daemon then makes the part's redundant copies in the background, and
 * hf_daemon_take_receipt gives the result. */
int hf_part_store(const struct hf_part_label *label, const struct hf_region *regions, size_t count, uint64_t *bytes);
