/* Publishing how this node's ranks ended. A machine that shuts down sends SIGTERM to every process, and how a rank then
 * ends is not the job's fault. So a daemon that is shutting down withholds such facts, and the others see a lost node
 * instead. A rank may get the signal just before its daemon, so an end that the program chose (such as an abort), and
 * that would keep the job from recovering, is always delayed by HF_SIGNAL_SKEW_MS. */
#pragma once

#include "daemon/job/job.h"

/* Publishes the fact now or later, in the order of these calls. `is_chosen` marks an end that the program chose. */
void hf_held_ends_publish(struct hf_job *job, Hf__JobFact *fact, bool is_chosen);

/* Publishes the withheld facts. Call when the job is cancelled, since it then has no recovery to protect. */
void hf_held_ends_release(struct hf_job *job);

void hf_held_ends_drop(struct hf_job *job);
