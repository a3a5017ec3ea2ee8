/* Decides when this node writes which parts to the checkpoint directory (save.h). Of the nodes that hold a part, the
 * first that is alive writes it. Storage that fails or hangs is reported, and never holds the job up for long.
 *
 * A version is complete on disk only if all nodes write their parts of it, so they must agree on which versions to
 * finish. A version that is committed while no node is busy writing is marked `is_for_disk`, and every node finishes
 * writing it even if a newer one is committed. Any other version is written only once it has stayed the newest for a
 * while, and is abandoned when a newer one is committed. */
#pragma once

#include "daemon/checkpoint/store.h"
#include "proto/wire/archive.h"

/* Works out which of the version's parts this node must write, and schedules them. Call when all of the job's daemons
 * are known to have the version's commit, and whenever the nodes that hold its parts may have changed. */
void hf_disk_follow(struct hf_job *job, const Hf__Version *version);

/* Stops the writing of checkpoints that have been deleted. */
void hf_disk_follow_deletions(struct hf_job *job);

/* Starts the next write that is due, and reports storage that has hung. */
void hf_disk_advance(struct hf_job *job);

/* Whether this node is still writing a version of the checkpoint that every node must finish, or is waiting to retry a
 * failed write. */
bool hf_disk_is_busy(const struct hf_job *job, const char *name);

/* Whether this node has been waiting for the storage for a second or more. */
bool hf_disk_is_stuck(const struct hf_job *job);

/* Whether a new checkpoint should wait because this node is likely to finish writing the previous version within a
 * second. When the answer may have changed, this module calls hf_store_report to release the ranks that wait. */
bool hf_disk_is_worth_waiting_for(const struct hf_job *job, const char *name);

/* Whether this node must write the part to disk, and has not queued it yet. */
bool hf_disk_needs(const struct hf_job *job, const struct hf_part *part);

void hf_disk_release(struct hf_job *job);

void hf_disk_serialize(struct hf_archive *archive, struct hf_job *job);
