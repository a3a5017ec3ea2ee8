/* How reports name processes and communicators. The caller frees each text. */
#pragma once

#include "daemon/admin/survey.h"
#include "proto/base/text.h"
#include "proto/wire/context.h"

/* Formats the processes as ranges of ranks, such as "0-3,8,p12", where p12 is the spawned process with id 12. */
char *hf_name_ranges(const struct hf_job *job, const uint32_t *procs, size_t count);

/* Names the processes as in "rank 3" or "ranks 0-2". A list that is too long for a sentence is cut short. */
char *hf_name_ranks(const struct hf_job *job, const uint32_t *procs, size_t count);

/* Returns the survey's communicator to which the context id belongs, or NULL. */
const Hf__Communicator *hf_communicator_of(const struct hf_survey *survey, uint64_t context);

/* Names what the context id belongs to, as in "MPI_COMM_WORLD", "communicator 10000000008" or "window halo". */
char *hf_name_communicator(const struct hf_job *job, const struct hf_survey *survey, uint64_t context);
