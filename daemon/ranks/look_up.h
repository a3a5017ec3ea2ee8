/* MPI_Lookup_name. A daemon that lacks the records of other jobs asks the coordinator, which has them all. */
#pragma once

#include "daemon/ranks/rank.h"

void hf_look_up_start(struct hf_rank *rank, const char *name);

/* Takes a `look_up` at the coordinator, or a `looked_up` at the rank's daemon. */
void hf_look_up_receive(struct hf_job *job, uint64_t from, const Hf__JobMessage *message);

/* Repeats the unanswered questions: the coordinator may have died, or not had every record yet. */
void hf_look_up_tick(struct hf_job *job);
