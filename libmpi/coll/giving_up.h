/* Decides which collectives on a communicator can still succeed after a failure.
 *
 * A rank that meets a failure *gives up*: through the daemons, it tells all other ranks which collectives it will not
 * finish. Those are the collectives from some sequence number on, and each MPI_Start of a persistent collective that it
 * has not yet made. They fail at every rank, so no rank waits for the one that gave up. All other collectives go on, so
 * a collective that a process finished before it died still succeeds at the survivors. */
#pragma once

#include "libmpi/coll/steps.h"

/* An id for the current run of a persistent collective. Each MPI_Start begins a new run. */
static inline uint64_t hf_run_id(const struct hf_schedule *schedule)
{
    return (uint64_t)schedule->tag << 32 | schedule->runs;
}

/* These record which runs (MPI_Starts) of persistent collectives this rank has begun. A failed run counts as not begun,
 * so that the other ranks are told to fail it too. */
void hf_run_note_started(struct hf_schedule *schedule);
void hf_run_note_failed(struct hf_schedule *schedule);

bool hf_run_is_spared(const struct hf_schedule *schedule);

/* Returns the error with which the schedule must stop, if its communicator is revoked or some rank has given this
 * collective up. Otherwise returns MPI_SUCCESS. */
static inline int hf_schedule_interruption(const struct hf_schedule *schedule)
{
    const struct hf_inbox *inbox = schedule->comm->collective;
    if (HF_UNLIKELY(inbox->revoked))
        return MPIX_ERR_REVOKED;
    if (HF_LIKELY(inbox->given_up_from == UINT64_MAX))
        return MPI_SUCCESS;
    bool spared = schedule->form.persistent ? hf_run_is_spared(schedule) : schedule->number < inbox->given_up_from;
    return spared ? MPI_SUCCESS : MPIX_ERR_PROC_FAILED;
}

/* Gives up the collectives on `comm` from number `first_collective` on, and tells the other ranks to fail them. Sends
 * nothing if `comm` is revoked, or if some rank has already given up the same collectives. */
void hf_give_up_from(struct hf_comm *comm, uint64_t first_collective);
