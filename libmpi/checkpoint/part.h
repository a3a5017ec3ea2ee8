/* Handing this rank's part of a checkpoint to its daemon. */
#pragma once

#include "libmpi/client/checkpoints.h"
#include "libmpi/rma/window.h"

/* Copies the pages of the regions that have changed since the checkpoint's newest version. `*bytes` gets the regions'
 * total size. After a success, hf_daemon_take_receipt will tell whether the part is safe. */
int hf_part_store(const struct hf_part_label *label, const struct hf_region *regions, size_t count, uint64_t *bytes);
