/* Adds worlds of processes to a job's record, and removes ("forgets") worlds that have ended. */
#pragma once

#include "daemon/record/step.h"

/* Adds the launch's processes to the record as a new world, with the next unused ids. `request` is the spawn or repair
 * that asked for them, or NULL for the job's own ranks. */
Hf__World *hf_world_add(struct hf_step *step, const Hf__Launch *launch, const Hf__JobRequest *request);

/* Uses up the ids below `id`, as if for processes that have ended long ago. */
void hf_worlds_skip_to(struct hf_step *step, uint32_t id);

/* Emits the effect that launches the processes of this world and of any later ones. Call it once their fields are set.
 */
void hf_world_launch(struct hf_step *step, const Hf__World *world);

/* Kills the processes of a failed spawn, to which no parent has connected. */
void hf_world_abandon(struct hf_step *step, uint32_t first, uint32_t count);

/* Adds to `running` the first process id of each spawned world that is wholly in MPI. Returns false if another has not
 * wholly ended, or has failed. */
bool hf_worlds_list_running(const Hf__Record *record, struct hf_procs *running);

/* Returns the first process id of each world that the record may forget. These are the worlds from before a restart,
 * and the spawned worlds that have ended without a failure, apart from the newest PAST_SPAWNS_KEPT. The caller frees
 * the list. */
struct hf_procs hf_worlds_list_past(const Hf__Record *record);

void hf_worlds_forget(struct hf_step *step, struct hf_procs firsts);
