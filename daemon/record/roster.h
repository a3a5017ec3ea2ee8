/* A roster says which processes a snapshot holds, and what the daemons must know to bring them back. Its process ids
 * count from the job's first rank, since a restore gives them all new ones at the same distances. The processes' images
 * are the snapshot's parts, in the order of their ids. */
#pragma once

#include "daemon/record/step.h"

#define HF_NO_PART UINT32_MAX

enum { HF_SAVED_SPAWN_LIMIT = 4096 };

/* Describes the job's own ranks and the spawned worlds that begin at the ids `spawns`. The caller frees the result. */
Hf__Roster *hf_roster_make(const Hf__Record *record, struct hf_procs spawns, uint32_t status);

/* Decodes the roster of a job that is resumed. Returns NULL if it is malformed, or does not fit the job's programs. */
Hf__Roster *hf_roster_decode(const Hf__JobSpec *spec);

uint32_t hf_roster_size(const Hf__Roster *roster);
uint32_t hf_roster_part(const Hf__Roster *roster, uint32_t id);

/* The ids that the processes have in the record. The caller frees the runs. */
struct hf_runs hf_roster_procs(const Hf__Roster *roster, const Hf__Record *record);

/* Adds the processes and their published names to the record, and launches them. `launch` places them in the order of
 * their parts. Without a roster, it has the job's own ranks alone. */
void hf_roster_launch(struct hf_step *step, const Hf__Roster *roster, const Hf__Launch *launch);
