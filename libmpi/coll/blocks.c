#include "libmpi/coll/blocks.h"

static int bad_buffer(const char *prefix, const void *buffer)
{
    return hf_bad_buffer(*prefix == 's' ? "sendbuf" : "recvbuf", buffer);
}

static int aliased(void)
{
    return hf_fail(MPI_ERR_BUFFER, "sendbuf and recvbuf name the same memory; use MPI_IN_PLACE for that");
}

int hf_counts_check(struct hf_integers counts, const char *prefix, int block_count, MPI_Count *total)
{
    *total = 0;
    if (block_count && !counts.values)
        return hf_fail(MPI_ERR_ARG, "%scounts is a null pointer", prefix);
    for (int i = 0; i < block_count; i++) {
        MPI_Count count = hf_integer_at(counts, i);
        if (count < 0)
            return hf_fail(MPI_ERR_COUNT, "%scounts[%d] is %lld, but must be at least 0", prefix, i, (long long)count);
        if (__builtin_add_overflow(*total, count, total))
            return hf_fail(MPI_ERR_COUNT, "%scounts add up to more than an MPI_Count holds", prefix);
    }
    return MPI_SUCCESS;
}

/* Checks the datatypes of the non-empty blocks only, since programs pass MPI_DATATYPE_NULL for an empty block. */
static int check_types(const struct hf_blocks *blocks, const char *prefix, int block_count)
{
    if (block_count && !blocks->handles)
        return hf_fail(MPI_ERR_ARG, "%stypes is a null pointer", prefix);
    for (int i = 0; i < block_count; i++) {
        if (!hf_integer_at(blocks->counts, i))
            continue;
        const struct hf_datatype *type = hf_object_from(blocks->handles[i], HF_KIND_DATATYPE);
        if (!type || !type->committed)
            return hf_fail(MPI_ERR_TYPE, "%stypes[%d] is not a committed datatype", prefix, i);
    }
    return MPI_SUCCESS;
}

int hf_blocks_check(struct hf_blocks *blocks, const char *prefix, int block_count)
{
    if (blocks->shape == HF_EQUAL_BLOCKS)
        return hf_check_data(prefix, blocks->buffer, block_count ? blocks->count : HF_MIN(blocks->count, 0),
                             blocks->handle, &blocks->type);
    MPI_Count total;
    HF_TRY(hf_counts_check(blocks->counts, prefix, block_count, &total));
    if (block_count && !blocks->displacements.values)
        return hf_fail(MPI_ERR_ARG, "the displacements for %sbuf are a null pointer", prefix);
    if (blocks->shape == HF_MIXED_BLOCKS)
        HF_TRY(check_types(blocks, prefix, block_count));
    else
        HF_TRY(hf_check_data(prefix, blocks->buffer, 0, blocks->handle, &blocks->type));
    if (blocks->buffer == MPI_IN_PLACE && total)
        return bad_buffer(prefix, blocks->buffer);
    /* A null buffer is MPI_BOTTOM, which is valid only if each non-empty block then lies at a plausible address. */
    for (int i = 0; !blocks->buffer && i < block_count; i++) {
        struct hf_data block = hf_block(blocks, i);
        if (hf_bytes(block) && (uintptr_t)hf_offset(block.buffer, block.type->true_lower_bound) < HF_LOWEST_ADDRESS)
            return bad_buffer(prefix, NULL);
    }
    return MPI_SUCCESS;
}

int hf_check_apart(struct hf_data sent, struct hf_data received)
{
    bool same = hf_offset(sent.buffer, sent.type->true_lower_bound) ==
                hf_offset(received.buffer, received.type->true_lower_bound);
    return same && hf_bytes(sent) && hf_bytes(received) ? aliased() : MPI_SUCCESS;
}

struct hf_data hf_block(const struct hf_blocks *blocks, int index)
{
    struct hf_data whole = HF_DATA(blocks->buffer, 0, blocks->type);
    if (blocks->shape == HF_EQUAL_BLOCKS)
        return hf_data_part(whole, index * blocks->count, blocks->count);
    MPI_Count count = hf_integer_at(blocks->counts, index), displacement = hf_integer_at(blocks->displacements, index);
    if (!count)
        return HF_NO_DATA;
    if (blocks->shape == HF_VARIED_BLOCKS)
        return hf_data_part(whole, displacement, count);
    return HF_DATA(hf_offset(blocks->buffer, displacement), count,
                   hf_object_from(blocks->handles[index], HF_KIND_DATATYPE));
}

int hf_check_rooted(struct hf_blocks *all, const char *all_prefix, struct hf_blocks *own, const char *own_prefix,
                    int root, const struct hf_comm *comm)
{
    if (root == MPI_PROC_NULL)
        return MPI_SUCCESS;
    if (root != (comm->inter ? MPI_ROOT : comm->rank))
        return hf_blocks_check(own, own_prefix, 1);
    HF_TRY(hf_blocks_check(all, all_prefix, comm->peer_count));
    if (comm->inter || own->buffer == MPI_IN_PLACE)
        return MPI_SUCCESS;
    HF_TRY(hf_blocks_check(own, own_prefix, 1));
    return hf_check_apart(hf_block(own, 0), hf_block(all, root));
}

int hf_bad_reduction(const void *in, const void *result, MPI_Count count, const struct hf_datatype *type)
{
    if (hf_buffer_is_bad(result, count, type))
        return bad_buffer("recv", result);
    return in == result ? aliased() : bad_buffer("send", in);
}
