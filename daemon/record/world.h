/* Adding processes to a record, and forgetting those that are over. */
#pragma once

#include "daemon/record/step.h"

/* Gives the launch's processes the next ids. `request` is NULL for the job's own ranks. */
Hf__World *hf_world_add(struct hf_step *step, const Hf__Launch *launch, const Hf__JobRequest *request);

/* Call once the world is complete. */
void hf_world_launch(struct hf_step *step, const Hf__World *world);

/* Kills the processes of a spawn that has failed, which no parent has met. */
void hf_world_abandon(struct hf_step *step, uint32_t first, uint32_t count);

/* The worlds that the record can do without, by their first processes: those from before a restart, and all but the
 * newest of the spawned ones that have ended without a loss. The caller frees the list. */
struct hf_procs hf_worlds_list_past(const Hf__Record *record);

void hf_worlds_forget(struct hf_step *step, struct hf_procs firsts);
