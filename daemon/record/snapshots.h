/* The part of a job's record that tracks its snapshots and restores. The coordinator orders each step. Every node
 * reports on the step for its ranks, and the coordinator chooses the next step from the combined reports. */
#pragma once

#include "daemon/record/step.h"

#define HF_STEP(NAME) HF__SNAPSHOT_STEP__STEP_##NAME

/* Merges `report` into `sum`, which combines the reports on one step. */
void hf_snapshot_report_add(Hf__SnapshotReport *sum, const Hf__SnapshotReport *report);

void hf_snapshots_create(Hf__Record *record);
void hf_snapshots_want(struct hf_step *step, const Hf__SnapshotWanted *wanted);
void hf_snapshots_report(Hf__Record *record, const Hf__SnapshotReport *report);

/* Returns the order for the next step, which the caller frees, or NULL if none is due. Only the coordinator calls
 * it. */
Hf__SnapshotOrder *hf_snapshots_decide(const Hf__Record *record);
void hf_snapshots_apply(struct hf_step *step, const Hf__SnapshotOrder *order);

/* Returns whether the job's next restart restores its ranks from a snapshot, instead of running them from the start. */
bool hf_snapshots_will_restore(const Hf__Record *record);

/* Returns whether the ranks keep their logical nodes at the next restart. They do in a restore. Under --on-failure
 * rollback they also do when there is no snapshot, so that they repeat their work exactly. */
bool hf_snapshots_keep_layout(const Hf__Record *record);

/* Returns the roster of the processes to launch at a restart for which hf_snapshots_keep_layout is true. The caller
 * frees the result. */
Hf__Roster *hf_snapshots_next_roster(const Hf__Record *record);

/* hf_snapshots_restart chooses the roster for a restart, abandons any snapshot in progress, and begins the restore if
 * there is to be one. Call it before the new ranks are added. If the job has already finished on this daemon, call
 * hf_snapshots_choose_roster instead, which only chooses the roster. */
void hf_snapshots_restart(struct hf_step *step);
void hf_snapshots_choose_roster(Hf__Record *record);

static inline bool hf_record_is_restoring(const Hf__Record *record)
{
    return record->snapshots->step >= HF_STEP(CHOOSE);
}
