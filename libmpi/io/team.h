/* The collective steps of file calls. No member finishes one before all have entered it. */
#pragma once

#include "libmpi/io/file.h"

struct hf_team hf_file_team(struct hf_comm *comm, struct hf_form form);

/* Each takes this member's outcome so far, and returns an error at every member if any had one. */
int hf_share_outcome(struct hf_comm *comm, int error);

/* Replaces `value` by the greatest of the members'. */
int hf_share_greatest(struct hf_comm *comm, int error, MPI_Count *value);

/* Likewise for several values, of which the first is the error. They are replaced also if a member had an error. */
int hf_share_values(struct hf_comm *comm, MPI_Count *values, int count);

/* MPI_ERR_NOT_SAME unless all members give the same value for the argument called `name`. */
int hf_check_same(struct hf_comm *comm, int error, const char *name, MPI_Count value);

/* Adds a step that replaces `outcomes` by the greatest of each. */
void hf_plan_greatest(const struct hf_team *team, MPI_Count *outcomes, int count);

/* What a member returns, given its own error and the greatest of all. */
int hf_own_or_shared(int own, MPI_Count greatest);
