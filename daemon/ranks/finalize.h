/* This node's ranks as they finalize MPI, and as they hear that others have. daemon/record/finalize.h has the rules. */
#pragma once

#include "daemon/ranks/rank.h"

void hf_finalize_request(struct hf_rank *rank, const Hf__Finalize *request);

/* Publishes that the rank has finalized and will not use MPI again, unless that has been published. */
void hf_finalize_announce(struct hf_rank *rank);

/* Tells `rank` how far `other`, of any job, has got with finalizing, if it has begun. */
void hf_finalize_tell(struct hf_rank *rank, struct hf_proc other);

/* Calls hf_finalize_tell for each rank here that watches one of the `count` processes from `first` on. */
void hf_finalize_tell_watchers(const struct hf_job *job, uint32_t first, uint32_t count);

/* Call with the answer to hf_farewells_ask. */
void hf_finalize_farewell_told(struct hf_job *job, const Hf__Farewell *answer);
