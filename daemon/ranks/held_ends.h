/* Publishing how this node's ranks ended. A machine that shuts down sends SIGTERM to every process, and what a rank
 * then does says nothing about the job. So while this daemon is shutting down it keeps such facts to itself, and the
 * others see a lost node instead. A rank may get the signal a moment before its daemon, so an end that the program
 * chose, and that would keep the job from recovering, is held back for that moment too. */
#pragma once

#include "daemon/job/job.h"

/* Facts go out in the order of these calls. */
void hf_held_ends_publish(struct hf_job *job, Hf__JobFact *fact, bool is_chosen);

/* Call when the job has been cancelled: the loss of a node would no longer help it. */
void hf_held_ends_release(struct hf_job *job);

void hf_held_ends_drop(struct hf_job *job);
