/* Publishes the facts about how this node's ranks ended, or holds them back. A machine that shuts down sends SIGTERM to
 * every process, and how a rank then ends is not the job's fault. So a daemon that is shutting down withholds such
 * facts, and the other daemons see a lost node instead.
 *
 * A rank may get that SIGTERM just before its daemon does, and react by calling MPI_Abort, for example. So if the job
 * could recover from this node's loss, a rank's deliberate end is held back for HF_SIGNAL_SKEW_MS, in case the daemon's
 * own signal follows. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

/* Publishes the fact, or holds it back as described above. The facts keep the order of these calls. `is_chosen` says
 * that the rank ended deliberately, as by MPI_Abort. */
void hf_held_ends_publish(struct hf_job *job, Hf__JobFact *fact, bool is_chosen);

/* Publishes the withheld facts. Call when the job is cancelled: they were withheld only so that the job could
 * recover. */
void hf_held_ends_release(struct hf_job *job);

void hf_held_ends_drop(struct hf_job *job);

void hf_held_ends_serialize(struct hf_archive *archive, struct hf_job *job);
