/* Reductions run on the host, so their buffers on a GPU are staged in scratch memory. A rank's messages are the same
 * whichever memory it uses, so ranks may use different kinds. */
#pragma once

#include "libmpi/coll/schedule.h"

/* The buffers of a reduction at this rank. A count is 0 if its buffer is not significant here. */
struct hf_operands {
    const void *in; /* may be MPI_IN_PLACE, and then `in_count` elements of `out` are the input */
    MPI_Count in_count;
    struct hf_data out;
    bool may_alias; /* the algorithm allows `in` to be `out` */
    struct hf_data out_on_gpu;
};

void hf_operands_copy_in(struct hf_schedule *schedule, struct hf_operands *operands);

/* Replaces each buffer that is on a GPU with scratch memory, and adds a step that copies the input there. */
static inline struct hf_operands hf_operands_stage(struct hf_schedule *schedule, struct hf_operands operands)
{
    if (HF_UNLIKELY(hf_gpu_supported))
        hf_operands_copy_in(schedule, &operands);
    return operands;
}

/* Adds the steps that wait for the result, and copy it to the GPU if it belongs there. */
static inline void hf_operands_unstage(struct hf_schedule *schedule, const struct hf_operands *operands)
{
    struct hf_data goal = operands->out_on_gpu;
    if (HF_LIKELY(!goal.count))
        return;
    hf_schedule_fence(schedule);
    hf_schedule_copy(schedule, HF_DATA(operands->out.buffer, goal.count, goal.type), goal);
}
