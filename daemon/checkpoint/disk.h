/* Decides when this node writes which parts to the checkpoint directory (save.h). A part is written by its first live
 * holder. Storage that fails or hangs is reported, and never holds the job up for long.
 *
 * All nodes must write the same version for it to become complete. So if none of them is busy when a version is
 * committed, it `is_for_disk`, and each writes it to the end. Any other version is written once it has stayed the
 * newest for a while, and is abandoned for a newer one. */
#pragma once

#include "daemon/checkpoint/store.h"

/* Call when a version has been confirmed, and whenever its first live holders may have changed. */
void hf_disk_follow(struct hf_job *job, const Hf__Version *version);

/* Stops the writing of checkpoints that have been deleted. */
void hf_disk_follow_deletions(struct hf_job *job);

/* Starts whatever is due. */
void hf_disk_advance(struct hf_job *job);

/* Whether this node could not begin to write a new version of the checkpoint now. */
bool hf_disk_is_busy(const struct hf_job *job, const char *name);

/* Whether this node has been waiting for the storage for a second or more. */
bool hf_disk_is_stuck(const struct hf_job *job);

/* Whether the previous version is about to be written. hf_store_report is called when that changes. */
bool hf_disk_is_worth_waiting_for(const struct hf_job *job, const char *name);

/* Whether this node has yet to begin writing the part. */
bool hf_disk_needs(const struct hf_job *job, const struct hf_part *part);

void hf_disk_release(struct hf_job *job);
