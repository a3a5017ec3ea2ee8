/* The collectives. Each hf_plan_ function adds an algorithm's steps to a team's schedule, so that other collectives and
 * the communicator constructors can build on it. The algorithm's sends and receives are all complete after its last
 * step, so later steps may use its buffers. */
#pragma once

#include "libmpi/coll/blocks.h"

int hf_barrier(struct hf_comm *comm, struct hf_form form);
int hf_bcast(void *buffer, MPI_Count count, struct hf_datatype *type, int root, struct hf_comm *comm,
             struct hf_form form);

int hf_reduce(const void *send_buffer, void *receive_buffer, MPI_Count count, struct hf_datatype *type,
              struct hf_op *op, int root, struct hf_comm *comm, struct hf_form form);
int hf_reduce_local(const void *in, void *inout, MPI_Count count, struct hf_datatype *type, struct hf_op *op);
int hf_allreduce(const void *send_buffer, void *receive_buffer, MPI_Count count, struct hf_datatype *type,
                 struct hf_op *op, struct hf_comm *comm, struct hf_form form);
int hf_reduce_scatter(const void *send_buffer, void *receive_buffer, struct hf_integers counts,
                      struct hf_datatype *type, struct hf_op *op, struct hf_comm *comm, struct hf_form form);
int hf_reduce_scatter_block(const void *send_buffer, void *receive_buffer, MPI_Count count, struct hf_datatype *type,
                            struct hf_op *op, struct hf_comm *comm, struct hf_form form);
int hf_scan(const void *send_buffer, void *receive_buffer, MPI_Count count, struct hf_datatype *type, struct hf_op *op,
            struct hf_comm *comm, struct hf_form form);
int hf_exscan(const void *send_buffer, void *receive_buffer, MPI_Count count, struct hf_datatype *type,
              struct hf_op *op, struct hf_comm *comm, struct hf_form form);

/* Each of these serves the v and w variants too. */
int hf_gather(struct hf_blocks *sent, struct hf_blocks *received, int root, struct hf_comm *comm, struct hf_form form);
int hf_scatter(struct hf_blocks *sent, struct hf_blocks *received, int root, struct hf_comm *comm, struct hf_form form);
int hf_allgather(struct hf_blocks *sent, struct hf_blocks *received, struct hf_comm *comm, struct hf_form form);
int hf_alltoall(struct hf_blocks *sent, struct hf_blocks *received, struct hf_comm *comm, struct hf_form form);
int hf_neighbor_allgather(struct hf_blocks *sent, struct hf_blocks *received, struct hf_comm *comm,
                          struct hf_form form);
int hf_neighbor_alltoall(struct hf_blocks *sent, struct hf_blocks *received, struct hf_comm *comm, struct hf_form form);

void hf_plan_barrier(const struct hf_team *team);
void hf_plan_bcast(const struct hf_team *team, struct hf_data data, int root);

/* These reduce the send buffer `in` into `result`. If `in` is MPI_IN_PLACE, the input is in `result.buffer`. Otherwise
 * hf_plan_reduce uses `result.buffer` only at the root. */
void hf_plan_reduce(const struct hf_team *team, const void *in, struct hf_data result, const struct hf_op *op,
                    int root);
void hf_plan_allreduce(const struct hf_team *team, const void *in, struct hf_data result, const struct hf_op *op);

/* These gather or scatter blocks of equal size. `own` is this rank's block. `blocks` has `blocks.count` elements for
 * each rank, and is significant only at the root. The root's `own` may point into `blocks`. */
void hf_plan_gather(const struct hf_team *team, struct hf_data own, struct hf_data blocks, int root);
void hf_plan_scatter(const struct hf_team *team, struct hf_data blocks, struct hf_data own, int root);

/* An in-place allgather. `blocks` has `blocks.count` elements for each rank, and already holds this rank's. */
void hf_plan_allgather(const struct hf_team *team, struct hf_data blocks);

/* Makes rank 0 of an intercommunicator's local group, `team`, swap data with rank 0 of the remote group. Other ranks do
 * nothing. */
void hf_plan_swap_with_remote(const struct hf_team *team, struct hf_data sent, struct hf_data received);

/* Whether a gather or scatter of equal blocks goes along a tree, and not straight to or from the root. */
static inline bool hf_blocks_use_tree(int ranks, MPI_Count block_bytes)
{
    enum { FEW_RANKS = 8, SHORT_BLOCK_BYTES = HF_KIB };
    return ranks > FEW_RANKS && block_bytes <= SHORT_BLOCK_BYTES;
}
