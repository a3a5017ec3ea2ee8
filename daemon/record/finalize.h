/* Implements the barrier in MPI_Finalize, which waits until every process of the caller's MPI_COMM_WORLD has entered it
 * or is gone. Each daemon counts those processes in its record, and releases its own ranks.
 *
 * A process counts as finalized as soon as it enters MPI_Finalize, so that agreements go on without it. If the process
 * may still start an MPI session, it stops counting as finalized when MPI_Finalize returns. A process that dies inside
 * MPI_Finalize is lost like any other. */
#pragma once

#include "daemon/record/step.h"

void hf_finalize_apply(struct hf_step *step, struct hf_proc proc, const Hf__Finalized *how);

/* Stops MPI_Finalize from waiting for a process that has exited or been lost. Apply the failure policy first, so that
 * MPI_Finalize does not return in a job that this loss ends or restarts. */
void hf_finalize_proc_gone(struct hf_step *step, struct hf_proc proc);
