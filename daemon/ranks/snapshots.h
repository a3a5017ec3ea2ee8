/* Carries out snapshots and restores on this node: passes each of the coordinator's steps to the node's ranks, and
 * publishes one report for them all. Also asks for snapshots at the times that the job's options set. */
#pragma once

#include "daemon/ranks/rank.h"
#include "proto/wire/archive.h"

/* Sets the timers for the job's next snapshot and its --suspend-after. Call it when the job appears, and when a
 * snapshot or a restore has ended. */
void hf_snapshots_schedule(struct hf_job *job);

/* Passes the current step of a snapshot or a restore, from the job's record, to this node's ranks, unless they already
 * have it. Call it whenever a decision of the coordinator is confirmed. */
void hf_snapshots_follow(struct hf_job *job);

/* If the job is being restored, gives the restore's current step to a rank that has just connected. */
void hf_snapshots_greet(struct hf_rank *rank);

/* Handles the end of a rank during a snapshot. If the rank had finalized or disconnected, and has not reported on the
 * current step, the step fails. */
void hf_snapshots_rank_gone(struct hf_rank *rank);

void hf_snapshots_take_report(struct hf_rank *rank, const Hf__SnapshotReport *report);

/* Records that the rank's image has been stored. Returns false if `stored` is not about the latest snapshot, but for
 * example about a checkpoint of the program's own. The caller then passes the notice on to the rank. */
bool hf_snapshots_take_receipt(struct hf_rank *rank, const Hf__PartStored *stored);

/* Frees the job's snapshot state. Also removes its undo log and snapshots if it has finished and cannot be resumed. */
void hf_snapshots_release(struct hf_job *job);

void hf_snapshots_serialize(struct hf_archive *archive, struct hf_job *job);
