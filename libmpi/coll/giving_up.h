/* Which collectives on a communicator can still succeed after a failure.
 *
 * A rank that gives up tells all the other ranks, through the daemons, what it will not finish: the collectives from
 * some sequence number on, and every run of a persistent collective that it has not started. Those fail at every rank,
 * so none waits for it. All other collectives go on, so one that a process finished before it died succeeds at the
 * survivors. */
#pragma once

#include "libmpi/coll/steps.h"

/* An id for the current run of a persistent collective. Each MPI_Start begins a new run. */
static inline uint64_t hf_run_id(const struct hf_schedule *schedule)
{
    return (uint64_t)schedule->tag << 32 | schedule->runs;
}

/* These track which runs of persistent collectives this rank has started. A failed run counts as not started. */
void hf_run_note_started(struct hf_schedule *schedule);
void hf_run_note_failed(struct hf_schedule *schedule);

bool hf_run_is_spared(const struct hf_schedule *schedule);

/* The error with which the schedule must stop because of a revoke or a rank's giving up, or else MPI_SUCCESS. */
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

/* Gives up the collectives on `comm` from number `first_collective` on, and tells the other ranks. Sends nothing if
 * `comm` is revoked, or if all this was already given up. */
void hf_give_up_from(struct hf_comm *comm, uint64_t first_collective);
