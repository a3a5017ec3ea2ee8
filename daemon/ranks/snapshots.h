/* This node's share of a snapshot or a restore. It passes each of the coordinator's steps to the node's ranks, and
 * publishes one report for them all. It also asks for the snapshots that the job's options call for. */
#pragma once

#include "daemon/ranks/rank.h"

/* Sets the timers for the job's next snapshot and its --suspend-after. Call it when the job appears, and when a
 * snapshot or a restore has ended. */
void hf_snapshots_schedule(struct hf_job *job);

/* Starts the step that the record now has. Call it when a decision is confirmed. */
void hf_snapshots_follow(struct hf_job *job);

/* Gives a process that has just connected its first step of a restore. */
void hf_snapshots_greet(struct hf_rank *rank);

/* Fails the step that the rank has yet to report on. */
void hf_snapshots_rank_gone(struct hf_rank *rank);

void hf_snapshots_take_report(struct hf_rank *rank, const Hf__SnapshotReport *report);

/* Returns false if the notice is about a part that is not a snapshot's, and so is for the rank. */
bool hf_snapshots_take_receipt(struct hf_rank *rank, const Hf__PartStored *stored);

/* Frees the job's state, and removes the files that no later job can resume from. */
void hf_snapshots_release(struct hf_job *job);
