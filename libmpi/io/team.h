/* The collectives inside MPI-IO calls. Each acts as a barrier: no rank finishes it before all have entered it. */
#pragma once

#include "libmpi/io/file.h"

struct hf_team hf_file_team(struct hf_comm *comm, struct hf_form form);

/* A collective that takes this rank's `error`, and returns an error at every rank if any rank had one. */
int hf_share_outcome(struct hf_comm *comm, int error);

/* A collective that fails at every rank if any rank had an `error`, and replaces `*value` by its maximum over the
 * ranks. */
int hf_share_greatest(struct hf_comm *comm, int error, MPI_Count *value);

/* A collective that fails at every rank if any rank had an error, which each passes in `values[0]`. It replaces each
 * value by its maximum over the ranks, even after such an error. */
int hf_share_values(struct hf_comm *comm, MPI_Count *values, int count);

/* A collective that fails at every rank if any rank had an `error`. It returns MPI_ERR_NOT_SAME unless all ranks give
 * the same value for the argument called `name`. */
int hf_check_same(struct hf_comm *comm, int error, const char *name, MPI_Count value);

/* Adds an in-place MPI_MAX allreduce of `outcomes` to the team's schedule. */
void hf_plan_greatest(const struct hf_team *team, MPI_Count *outcomes, int count);

/* The error for this rank to return: its own if it has one, and otherwise `greatest`, the maximum over all ranks. */
int hf_own_or_shared(int own, MPI_Count greatest);
