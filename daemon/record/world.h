/* Adding processes to a job's record. */
#pragma once

#include "daemon/record/job.h"

/* Gives the launch's processes the next ids and mailboxes. With NULL `apps`, the launch has its own. */
struct hf_world *hf_world_add(struct hf_job *job, const Hf__Launch *launch, Hf__App *const *apps);

void hf_worlds_free(struct hf_job *job);

/* Call once a decision has added the processes from `first` on. */
void hf_worlds_launch(struct hf_job *job, uint32_t first);

/* Kills the processes of a spawn that has failed, which no parent has met. */
void hf_world_abandon(struct hf_job *job, const struct hf_world *world);
