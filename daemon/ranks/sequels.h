/* A wrapper script may run several MPI programs in turn. The first is the job's own. Each later one is a *sequel*: a
 * job of its own, with private daemons, to which this daemon is what another launcher would be. The sequel's nodes find
 * each other through the notes that PMIx servers use. */
#pragma once

#include "daemon/ranks/rank.h"

/* Answers a process that initializes MPI as `rank`, whose earlier program has finalized and ended. */
void hf_sequel_begin(struct hf_rank *rank, struct hf_stream *stream, pid_t pid);

/* Ends the job if one of this node's ranks has begun a sequel that the exited ranks in `fact` have not run. */
void hf_sequels_note_exit(struct hf_job *job, const Hf__JobFact *fact);
