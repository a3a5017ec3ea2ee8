/* Notices that a job hangs: reports a deadlock or a stopped rank after a minute, and applies --hang-timeout.
 *
 * Each daemon looks at its own ranks now and then, which costs them nothing. Only while one has waited long, or is
 * stopped, does it send `long_wait` to the job's watcher: the first of the job's nodes that is not lost. The watcher
 * then takes surveys. It publishes what it reports, and sends `hung` to the node of a process that is to be killed. It
 * keeps nothing else that matters, so the next node simply begins again if it is lost. */
#pragma once

#include "daemon/record/job.h"

void hf_hangs_start(const struct hf_job *job);

/* For a job that has finished, or is being forgotten. It may be repeated. */
void hf_hangs_stop(const struct hf_job *job);

/* Call after each fact has been applied, and with each message. */
void hf_hangs_apply(struct hf_job *job, const Hf__JobFact *fact);
void hf_hangs_receive(const struct hf_job *job, const Hf__JobMessage *message);
