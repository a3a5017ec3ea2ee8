/* The state of a job's snapshots. Each step is a decision of the coordinator. Every node reports on it for its ranks,
 * and the sum of the reports decides the next step. */
#pragma once

#include "daemon/record/step.h"

#define HF_STEP(NAME) HF__SNAPSHOT_STEP__STEP_##NAME

/* Adds `report` to `sum`. */
void hf_snapshot_report_add(Hf__SnapshotReport *sum, const Hf__SnapshotReport *report);

void hf_snapshots_create(Hf__Record *record);
void hf_snapshots_want(struct hf_step *step, const Hf__SnapshotWanted *wanted);
void hf_snapshots_report(Hf__Record *record, const Hf__SnapshotReport *report);

/* For the coordinator: returns the order for the next step, which the caller frees, or NULL if none is due. */
Hf__SnapshotOrder *hf_snapshots_decide(const Hf__Record *record);
void hf_snapshots_apply(struct hf_step *step, const Hf__SnapshotOrder *order);

/* Whether the ranks of the next restart are restored from a snapshot. */
bool hf_snapshots_will_restore(const Hf__Record *record);

/* Whether they keep their logical nodes. Under `rollback` they do even without a snapshot, so that they repeat their
 * work exactly. */
bool hf_snapshots_keep_layout(const Hf__Record *record);

/* The processes of such a restart. The caller frees the result. */
Hf__Roster *hf_snapshots_next_roster(const Hf__Record *record);

/* Call hf_snapshots_restart at a restart, before the new ranks are added. If the job has finished on this daemon, call
 * only hf_snapshots_choose_roster. */
void hf_snapshots_restart(struct hf_step *step);
void hf_snapshots_choose_roster(Hf__Record *record);

static inline bool hf_record_is_restoring(const Hf__Record *record)
{
    return record->snapshots->step >= HF_STEP(CHOOSE);
}
