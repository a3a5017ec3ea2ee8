/* Publishes the facts about how this node's ranks ended, or holds them back. A machine that shuts down sends SIGTERM to
 * every process, and how a rank then ends is not the job's fault. So a daemon that is shutting down withholds such
 * facts, and the others see a lost node instead.
 *
 * A rank may get the signal just before its daemon does, and react by calling MPI_Abort, for example. So a deliberate
 * end that would keep the job from recovering is always held back for HF_SIGNAL_SKEW_MS. */
#pragma once

#include "daemon/job/job.h"

/* Publishes the fact now or later, in the order of these calls. `is_chosen` marks a deliberate end, such as an
 * abort. */
void hf_held_ends_publish(struct hf_job *job, Hf__JobFact *fact, bool is_chosen);

/* Publishes the withheld facts. Call when the job is cancelled: they were withheld only so that the job could
 * recover. */
void hf_held_ends_release(struct hf_job *job);

void hf_held_ends_drop(struct hf_job *job);
