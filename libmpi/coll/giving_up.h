/* Which collectives on a communicator can still succeed after a failure.
 *
 * A rank that gives up tells all the others, through the daemons, what it will not finish: the collectives from some
 * number on, and every run of a persistent one that it has not started. Those fail everywhere, so no one waits for it.
 * All others go on, so a collective that a dead process finished succeeds at the survivors. */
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

/* The error that ends the schedule's current run, or MPI_SUCCESS. */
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

/* Tells the ranks of `comm` that collectives from `first_collective` on are given up, unless they were told so. */
void hf_give_up_from(struct hf_comm *comm, uint64_t first_collective);
