/* Serves MPI_Lookup_name. Published names are kept in their jobs' records, so a daemon that lacks some records asks the
 * coordinator, which has them all. */
#pragma once

#include "daemon/ranks/rank.h"

void hf_look_up_start(struct hf_rank *rank, const char *name);

/* Handles a question about a name (at the coordinator), or the coordinator's answer (at the asking rank's daemon). */
void hf_look_up_receive(struct hf_job *job, uint64_t from, const Hf__JobMessage *message);

/* Sends the unanswered look-ups to the coordinator again. It may have died, or may not have had every job's record when
 * it was first asked. */
void hf_look_up_tick(struct hf_job *job);
