/* A daemon that joins gets each job's facts from the first on, and must draw from them what the others drew.
 *
 * Its view is no guide to that past: a node that is gone now may have run its ranks to their end. So the coordinator
 * records each loss of a node as a fact, and says in each new view that the record is up to date. Until then the
 * newcomer is catching up with the job: it takes losses only from facts, and sends and publishes nothing about it. */
#pragma once

#include "daemon/record/job.h"

/* Since 1970. */
uint64_t hf_wall_clock_us(void);

/* The time of the fact that is being applied, and otherwise the present, so that a replay gives the same times. */
uint64_t hf_history_now_ms(void);
void hf_history_set_time(uint64_t time_ms);

void hf_history_view_changed(void);

/* For a job that was created in that view. */
void hf_history_begin(struct hf_job *job, uint64_t view);

/* Call when the job's record has taken the view into account. */
void hf_history_record(struct hf_job *job);

/* Returns whether the daemon has just caught up with the job. */
bool hf_history_apply(struct hf_job *job, const Hf__JobFact *fact);
