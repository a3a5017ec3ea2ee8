/* Adding processes to a record, and forgetting those that are over. */
#pragma once

#include "daemon/record/step.h"

/* Gives the launch's processes the next ids. `request` is NULL for the job's own ranks. */
Hf__World *hf_world_add(struct hf_step *step, const Hf__Launch *launch, const Hf__JobRequest *request);

/* Emits the effect that launches the world's processes. Call once all its fields are set. */
void hf_world_launch(struct hf_step *step, const Hf__World *world);

/* Kills the processes of a failed spawn, to which no parent has connected. */
void hf_world_abandon(struct hf_step *step, uint32_t first, uint32_t count);

/* Lists the worlds that the record may forget, each by its first process's id: those from before a restart, and all but
 * the newest of the spawned ones that have ended without a loss. The caller frees the list. */
struct hf_procs hf_worlds_list_past(const Hf__Record *record);

void hf_worlds_forget(struct hf_step *step, struct hf_procs firsts);
