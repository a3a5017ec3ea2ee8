/* Keeps the job database true to the jobs' records, and ends jobs at their time limits. The coordinator does this. */
#pragma once

#include "daemon/job/job.h"

/* Call when the job appears, and when it finishes. */
void hf_accounting_note(const struct hf_job *job);

/* Also deals with the entries of jobs that have no record: after a power cut, they queue again or are lost. */
void hf_accounting_tick(void);
