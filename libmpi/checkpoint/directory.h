/* What a rank must learn from the checkpoint directory before a checkpoint is saved or deleted.
 *
 * The ranks' nodes must all have the same directory, or each would write its own parts, and no version would ever be
 * whole. So rank 0 writes the job's id there as a mark, and the others look for it. */
#pragma once

#include "libmpi/checkpoint/chore.h"
#include "libmpi/client/provenance.h"

enum hf_mark_task { HF_IGNORE_MARK, HF_WRITE_MARK, HF_LOOK_FOR_MARK };

/* The fields from `has_mark` on are valid once the chore is done. */
struct hf_probe {
    struct hf_chore chore;
    char *checkpoint_path;
    enum hf_mark_task task;

    bool has_mark, was_listed;
    uint64_t floor;                  /* the highest version number on disk, or 0 */
    struct hf_part_metadata *newest; /* of the newest version that has a readable header, or NULL */
};

/* Starts to do `task` and to list the checkpoint's versions, in a thread. With a NULL `name`, nothing is listed. */
struct hf_probe *hf_probe_start(const char *name, enum hf_mark_task task);
