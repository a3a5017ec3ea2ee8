/* The collectives inside MPI-IO calls. Each acts as a barrier: no rank finishes it before all have entered it. */
#pragma once

#include "libmpi/io/file.h"

struct hf_team hf_file_team(struct hf_comm *comm, struct hf_form form);

/* Shares each rank's `error` in a collective, and returns an error at every rank if any rank had one. */
int hf_share_outcome(struct hf_comm *comm, int error);

/* Replaces `*value` by its maximum over the ranks, in a collective. Fails at every rank if any rank passes an
 * `error`. */
int hf_share_greatest(struct hf_comm *comm, int error, MPI_Count *value);

/* Replaces each of `values` by its maximum over the ranks, in a collective. `values[0]` must be this rank's error code.
 * If any rank passes an error, the values are still replaced, but the call fails at every rank. */
int hf_share_values(struct hf_comm *comm, MPI_Count *values, int count);

/* Checks, in a collective, that all ranks gave the same `value` for the argument called `name`, and returns
 * MPI_ERR_NOT_SAME if not. It also fails at every rank if any rank passes an `error`. */
int hf_check_same(struct hf_comm *comm, int error, const char *name, MPI_Count value);

/* Adds an in-place MPI_MAX allreduce of `outcomes` to the team's schedule. */
void hf_plan_greatest(const struct hf_team *team, MPI_Count *outcomes, int count);

/* Returns this rank's `own` error if there is one, and otherwise `greatest`, the highest error code of any rank. */
int hf_own_or_shared(int own, MPI_Count greatest);
