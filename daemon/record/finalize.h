/* Processes that finalize MPI. MPI_Finalize waits until every process of its MPI_COMM_WORLD has entered it or is gone.
 * Each daemon counts those in its record, and releases its own ranks.
 *
 * A process counts as finalized from its entry, so that agreements go on without it. If it may yet start a session, it
 * counts so only until MPI_Finalize returns. One that dies inside MPI_Finalize is lost like any other. */
#pragma once

#include "daemon/record/step.h"

void hf_finalize_apply(struct hf_step *step, struct hf_proc proc, const Hf__Finalized *how);

/* Call when a process has exited or been lost, after the job's policy has been applied. */
void hf_finalize_proc_gone(struct hf_step *step, struct hf_proc proc);
