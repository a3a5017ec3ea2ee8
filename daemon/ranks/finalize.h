/* Processes that finalize MPI. MPI_Finalize waits until every member of its MPI_COMM_WORLD has entered it or is gone.
 * Each daemon counts those from the job's record, and releases its own ranks.
 *
 * A process counts as finalized from its entry, so that agreements go on without it. If it may yet start a session,
 * that lasts only until the release. One that dies before the release is lost like any other. */
#pragma once

#include "daemon/ranks/rank.h"

void hf_finalize_request(struct hf_rank *rank, const Hf__Finalize *request);

/* Publishes that the rank is done with MPI for good, unless that is known. */
void hf_finalize_announce(struct hf_rank *rank);

void hf_finalize_apply(struct hf_proc *proc, const Hf__Finalize *how);

/* Call when a process has exited or been lost, after the job's policy has been applied. */
void hf_finalize_proc_gone(struct hf_proc *proc);

/* Call when a dead process has been given a successor. */
void hf_finalize_await_replacement(struct hf_proc *replacement);

/* Tells `rank` how far `other`, of any job, has got with finalizing, if it has begun. */
void hf_finalize_tell(struct hf_rank *rank, const struct hf_proc *other);
