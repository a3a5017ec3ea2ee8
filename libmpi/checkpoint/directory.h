/* Reads the checkpoint directory before a checkpoint is saved or deleted, to list its versions and to test that all
 * nodes share the directory.
 *
 * If the directory were not shared, each node would write its parts to a different place, and no version would ever be
 * complete. To detect that, rank 0 writes the job's id there as a *mark*, and the other ranks look for it. */
#pragma once

#include "libmpi/checkpoint/chore.h"
#include "libmpi/client/provenance.h"

enum hf_mark_task { HF_IGNORE_MARK, HF_WRITE_MARK, HF_LOOK_FOR_MARK };

/* One reading of the checkpoint directory, by a background thread. The results (`has_mark` and the fields after it) are
 * valid once `chore.is_done` is set. */
struct hf_probe {
    struct hf_chore chore;
    char *checkpoint_path;
    enum hf_mark_task task;

    bool has_mark, was_listed;
    uint64_t floor;                  /* the highest version number on disk, or 0 */
    struct hf_part_metadata *newest; /* the metadata of the newest readable version, or NULL */
};

/* Starts a thread that writes the job's id in the checkpoint directory or looks for it there, as `task` says, and lists
 * the versions of the checkpoint `name`. With a NULL `name`, nothing is listed. */
struct hf_probe *hf_probe_start(const char *name, enum hf_mark_task task);
