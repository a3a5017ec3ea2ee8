/* Tells a job's course: to a standing daemon's log, and to the user of `mpiexec -v`. Every daemon applies every fact,
 * so each can tell all of it without a message. One that joins does not log what happened before. */
#pragma once

#include "daemon/record/job.h"

/* Call when the job's record has been made, and when processes from `first` on have been added to it later. */
void hf_journal_launched(struct hf_job *job, uint32_t first);

/* Call before the fact is applied. */
void hf_journal_fact(struct hf_job *job, const Hf__JobFact *fact);

/* Call when its last process has ended, before its sink is told. */
void hf_journal_ended(struct hf_job *job);
