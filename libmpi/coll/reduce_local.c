#include <stdlib.h>

#include "libmpi/coll/coll.h"

/* Returns `data` if it is in host memory, and else a copy there with the same layout. The caller frees `*memory`. */
static struct hf_data on_host(struct hf_data data, void **memory)
{
    *memory = NULL;
    if (!hf_data_is_on_gpu(data.buffer, data.count, data.type))
        return data;
    struct hf_span span = hf_span_of(data.count, data.type);
    *memory = hf_reallocate(NULL, span.size, 1);
    struct hf_data copy = HF_DATA(hf_offset(*memory, -span.low), data.count, data.type);
    hf_data_copy(data, copy);
    return copy;
}

int hf_reduce_local(const void *in, void *inout, MPI_Count count, struct hf_datatype *type, struct hf_op *op)
{
    HF_TRY(hf_op_check(op, type));
    if (hf_buffer_is_bad(in, count, type))
        return hf_bad_buffer("inbuf", in);
    if (in == inout && count && type->size)
        return hf_fail(MPI_ERR_BUFFER, "inbuf and inoutbuf are the same buffer");
    void *left_copy, *right_copy;
    struct hf_data left = on_host(HF_DATA(in, count, type), &left_copy);
    struct hf_data right = on_host(HF_DATA(inout, count, type), &right_copy);
    hf_retain(type);
    hf_op_apply(op, left.buffer, right.buffer, count, type);
    if (right_copy)
        hf_data_copy(right, HF_DATA(inout, count, type));
    hf_release(type);
    free(left_copy);
    free(right_copy);
    return MPI_SUCCESS;
}
