/* The events that reach the jobs from the cluster. */
#pragma once

#include "daemon/record/job.h"

/* `listener` is called when a job has appeared on this daemon, and when it has finished. There need be none. */
void hf_jobs_listen(void (*listener)(struct hf_job *job));

void hf_jobs_apply(uint64_t job, uint64_t origin, const Hf__JobFact *fact);
void hf_jobs_receive(uint64_t from, const Hf__JobMessage *message);
void hf_jobs_decided(uint64_t job, const Hf__Vote *decision);
uint64_t hf_jobs_find_proc(uint64_t job, uint32_t proc, enum hf_fate *fate);
void hf_jobs_view_changed(void);
void hf_jobs_standing_changed(enum hf_standing standing, const char *reason);
void hf_jobs_tick(void);

/* Wakes the ranks that have new notices. */
void hf_jobs_flush(void);
