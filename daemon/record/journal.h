/* Reports a job's progress in a standing daemon's log, and to the user of `mpiexec -v`. Every daemon applies every
 * fact, so each can report everything without further messages. */
#pragma once

#include "daemon/record/step.h"

void hf_journal_launched(struct hf_step *step, const Hf__World *world);

/* Reports the fact, if the verbosity or the log level asks for it. Call this before the fact is applied. */
void hf_journal_fact(struct hf_step *step, const Hf__JobFact *fact);

void hf_journal_ended(struct hf_step *step);
