/* struct hf_blocks describes a collective's buffer that has one block for each peer, as in MPI_Alltoall and its v and w
 * variants. The generated entry points build it with the macros below. The collective checks it only at the ranks where
 * the buffer is significant. */
#pragma once

#include "libmpi/coll/schedule.h"

enum hf_block_shape {
    HF_EQUAL_BLOCKS,  /* one count and one type */
    HF_VARIED_BLOCKS, /* each block has a count, and a displacement in extents */
    HF_MIXED_BLOCKS,  /* each block has a count, a type, and a displacement in bytes */
};

struct hf_blocks {
    enum hf_block_shape shape;
    void *buffer;
    MPI_Count count;
    struct hf_integers counts, displacements;
    MPI_Datatype handle;
    const MPI_Datatype *handles;
    struct hf_datatype *type; /* the datatype that `handle` names; set by hf_blocks_check */
};

#define HF_EQUAL(at, each, datatype) \
    (&(struct hf_blocks){.shape = HF_EQUAL_BLOCKS, .buffer = (void *)(at), .count = (each), .handle = (datatype)})
#define HF_VARIED(at, lengths, places, datatype)    \
    (&(struct hf_blocks){.shape = HF_VARIED_BLOCKS, \
                         .buffer = (void *)(at),    \
                         .counts = (lengths),       \
                         .displacements = (places), \
                         .handle = (datatype)})
#define HF_MIXED(at, lengths, places, datatypes)    \
    (&(struct hf_blocks){.shape = HF_MIXED_BLOCKS,  \
                         .buffer = (void *)(at),    \
                         .counts = (lengths),       \
                         .displacements = (places), \
                         .handles = (datatypes)})

/* Makes a struct hf_blocks for consecutive blocks of equal size, given block 0 as a struct hf_data. The result needs no
 * hf_blocks_check. */
#define HF_BLOCKS_LIKE(first) \
    (&(struct hf_blocks){.buffer = (first).buffer, .count = (first).count, .type = (struct hf_datatype *)(first).type})

/* Validates `blocks` and sets its `type`. `prefix` is "send" or "recv", so that an error can name an argument such as
 * sendcounts. */
int hf_blocks_check(struct hf_blocks *blocks, const char *prefix, int block_count);

/* Checks that no count is negative, and sets `*total` to their sum. */
int hf_counts_check(struct hf_integers counts, const char *prefix, int block_count, MPI_Count *total);

/* Fails with MPI_ERR_BUFFER if the send and receive buffers are both non-empty and start at the same address. */
int hf_check_apart(struct hf_data sent, struct hf_data received);

/* The buffer, count and type of block `index`. `blocks` must have passed hf_blocks_check. */
struct hf_data hf_block(const struct hf_blocks *blocks, int index);

/* The first `block_count` blocks as one buffer. `blocks` must be HF_EQUAL_BLOCKS, and have passed hf_blocks_check. */
static inline struct hf_data hf_blocks_whole(const struct hf_blocks *blocks, int block_count)
{
    return HF_DATA(blocks->buffer, blocks->count * block_count, blocks->type);
}

/* Returns true if `schedule` still holds the steps of an identical earlier call, so the caller need not add any. Use it
 * only for collectives without a root. A call's steps are reused only if all its blocks have the same count and
 * type. */
static inline bool hf_blocks_reuse(struct hf_schedule *schedule, enum hf_collective collective,
                                   const struct hf_blocks *sent, const struct hf_blocks *received)
{
    return received->shape == HF_EQUAL_BLOCKS &&
           (sent->buffer == MPI_IN_PLACE || (sent->count == received->count && sent->type == received->type)) &&
           hf_schedule_reuse(schedule, &(struct hf_call){.collective = collective,
                                                         .in = sent->buffer,
                                                         .data = {received->buffer, received->count, received->type}});
}

/* Whether `buffer` is MPI_IN_PLACE and `comm` is an intracommunicator. An intercommunicator does not allow it. */
static inline bool hf_is_in_place(const void *buffer, const struct hf_comm *comm)
{
    return buffer == MPI_IN_PLACE && !comm->inter;
}

/* Checks the arguments of a gather or a scatter. `all` is the root's buffer, with a block for every rank, and `own` is
 * the buffer for this rank's block. Each is checked only where it is significant. */
int hf_check_rooted(struct hf_blocks *all, const char *all_prefix, struct hf_blocks *own, const char *own_prefix,
                    int root, const struct hf_comm *comm);

int hf_bad_reduction(const void *in, const void *result, MPI_Count count, const struct hf_datatype *type) HF_COLD;

/* Checks a reduction at a rank that both contributes and receives `count` elements. */
static inline int hf_check_reduction(const void *in, const void *result, MPI_Count count,
                                     const struct hf_datatype *type, const struct hf_op *op, const struct hf_comm *comm)
{
    if (HF_UNLIKELY(!hf_op_kernel(op, type)))
        HF_TRY(hf_op_check(op, type));
    if (HF_UNLIKELY(hf_buffer_is_bad(result, count, type) ||
                    (hf_buffer_is_bad(in, count, type) && !hf_is_in_place(in, comm)) ||
                    (in == result && count && type->size)))
        return hf_bad_reduction(in, result, count, type);
    return MPI_SUCCESS;
}
