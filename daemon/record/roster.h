/* A roster says which processes a snapshot holds, and what the daemons must know to restore them. Its process ids are
 * relative to that of the job's rank 0, since a restore shifts all ids by the same amount. A snapshot is stored as a
 * checkpoint with one part for each process, in the order of their ids. */
#pragma once

#include "daemon/record/step.h"

#define HF_NO_PART UINT32_MAX

enum { HF_SAVED_SPAWN_LIMIT = 4096 };

/* Makes a roster of the ranks that the job was started with, and of the spawned worlds whose first process ids are in
 * `spawns`. `status` is the job's exit status so far. The caller frees the result. */
Hf__Roster *hf_roster_make(const Hf__Record *record, struct hf_procs spawns, uint32_t status);

/* Decodes the roster of a job that is resumed. Returns NULL if it is malformed, or does not fit the job's programs. */
Hf__Roster *hf_roster_decode(const Hf__JobSpec *spec);

uint32_t hf_roster_size(const Hf__Roster *roster);
uint32_t hf_roster_part(const Hf__Roster *roster, uint32_t id);

/* Returns the ids that the roster's processes now have in the job's record. The caller frees the result. */
struct hf_runs hf_roster_procs(const Hf__Roster *roster, const Hf__Record *record);

/* Adds the roster's processes and published names to the record, and launches the processes. `launch` says where each
 * is to run, in the roster's order. If `roster` is NULL, only the job's initial ranks are launched. */
void hf_roster_launch(struct hf_step *step, const Hf__Roster *roster, const Hf__Launch *launch);
