/* The collectives. Each hf_plan_ function adds an algorithm's steps to a team's schedule, so that other collectives and
 * the communicator constructors can build on it. */
#pragma once

#include "libmpi/coll/schedule.h"

int hf_barrier(struct hf_comm *comm, struct hf_form form);
int hf_bcast(void *buffer, MPI_Count count, struct hf_datatype *type, int root, struct hf_comm *comm,
             struct hf_form form);
int hf_allreduce(const void *send_buffer, void *receive_buffer, MPI_Count count, struct hf_datatype *type,
                 struct hf_op *op, struct hf_comm *comm, struct hf_form form);

void hf_plan_barrier(const struct hf_team *team);
void hf_plan_bcast(const struct hf_team *team, struct hf_data data, int root);

/* `in` may be MPI_IN_PLACE. */
void hf_plan_allreduce(const struct hf_team *team, const void *in, struct hf_data result, const struct hf_op *op);

/* In place: `blocks` has `blocks.count` elements for each rank, and this rank's are filled in. */
void hf_plan_allgather(const struct hf_team *team, struct hf_data blocks);
