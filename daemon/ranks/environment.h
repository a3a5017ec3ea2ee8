/* The environment in which a rank starts. */
#pragma once

#include "daemon/ranks/rank.h"

/* Numbers the ranks that have just been added to this node, from id `first` on. Each gets the lowest number that no
 * running rank of the job has here, so that it can choose a GPU by that. */
void hf_environment_number_ranks(struct hf_job *job, uint32_t first);

/* The caller frees the array, and its first `*own_count` entries. */
char **hf_environment_make(const struct hf_rank *rank, size_t *own_count);
