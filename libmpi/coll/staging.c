#include "libmpi/coll/staging.h"

void hf_operands_copy_in(struct hf_schedule *schedule, struct hf_operands *operands)
{
    struct hf_data out = operands->out;
    bool in_place = operands->in == MPI_IN_PLACE;
    struct hf_data in = HF_DATA(in_place ? out.buffer : operands->in, operands->in_count, out.type);
    void *copy = NULL;
    if (hf_data_is_on_gpu(in.buffer, in.count, in.type)) {
        copy = hf_schedule_pinned_scratch(schedule, in.count, in.type);
        hf_schedule_copy(schedule, in, HF_DATA(copy, in.count, in.type));
        if (in_place)
            operands->out.buffer = copy;
        else
            operands->in = copy;
    }
    if (hf_data_is_on_gpu(out.buffer, out.count, out.type)) {
        operands->out_on_gpu = out;
        operands->out.buffer = copy && (in_place || operands->may_alias)
                                   ? copy
                                   : hf_schedule_pinned_scratch(schedule, out.count, out.type);
    }
}
