/* Reports a job's progress in a standing daemon's log, and to the user of `mpiexec -v`. Each of the job's daemons
 * applies all of its facts, so the reports need no messages of their own. */
#pragma once

#include "daemon/record/step.h"

void hf_journal_launched(struct hf_step *step, const Hf__World *world);

/* Reports the fact, if the verbosity or the log level asks for it. Call this before the fact is applied. */
void hf_journal_fact(struct hf_step *step, const Hf__JobFact *fact);

void hf_journal_network(struct hf_step *step, struct hf_proc proc, const char *network);

void hf_journal_ended(struct hf_step *step);
