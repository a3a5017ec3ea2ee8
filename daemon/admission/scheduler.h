/* Chooses which queued jobs start. Only the coordinator does this.
 *
 * Jobs start in the queue's order. The first that does not fit is promised the slots that come free by its *shadow
 * time*, which follows from the running jobs' time limits. A later job may start before it only if that does not delay
 * it, as in EASY backfilling. A job that has been preempted keeps its record, and waits in its old place. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

/* Lets jobs start in the present view. Call it once the jobs that the last view interrupted are in the queue again. */
void hf_scheduler_open(void);

/* Looks at the queue in the event loop's next turn. */
void hf_scheduler_wake(void);
void hf_scheduler_run(void); /* at once */

/* Returns NULL if a job that does not queue may take free slots now, or a refusal that the caller frees. Call
 * hf_scheduler_run first. */
char *hf_scheduler_admit(const Hf__JobSpec *settings, uint32_t uid, uint32_t ranks);

void hf_scheduler_serialize(struct hf_archive *archive);
