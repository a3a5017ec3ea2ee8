/* Publishes that this node's ranks have finalized, and tells those ranks when other processes finalize.
 * daemon/record/finalize.h describes the barrier in MPI_Finalize. */
#pragma once

#include "daemon/ranks/rank.h"

void hf_finalize_request(struct hf_rank *rank, const Hf__Finalize *request);

/* Publishes that the rank has finalized and will not use MPI again, unless that has been published. */
void hf_finalize_announce(struct hf_rank *rank);

/* Tells `rank` how far `other` has got with finalizing MPI. Does nothing if `other` has not begun. `other` may be in
 * another job. */
void hf_finalize_tell(struct hf_rank *rank, struct hf_proc other);

/* Calls hf_finalize_tell for the `count` processes from id `first` on, and for each local rank that has asked to hear
 * when they finalize (hf_rank_watch). */
void hf_finalize_tell_watchers(const struct hf_job *job, uint32_t first, uint32_t count);

/* Handles another daemon's answer about whether a finalized peer sent a rank its last ("farewell") frame. If the peer
 * sent none, tells the rank to stop waiting for one. */
void hf_finalize_farewell_told(struct hf_job *job, const Hf__Farewell *answer);
