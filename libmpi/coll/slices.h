/* Allgather and reduce-scatter on a vector that is cut into consecutive slices, one for each rank of a team. */
#pragma once

#include "libmpi/coll/schedule.h"

struct hf_slices {
    void *buffer;
    const struct hf_datatype *type;
    /* If `starts` is not NULL, slice i is the elements from starts[i] up to starts[i + 1]. Otherwise every slice has
     * `each` elements, except that the first `longer` slices have one more. */
    MPI_Count each, longer;
    const MPI_Count *starts;
};

/* Cuts `data` into `count` slices whose lengths differ by at most one element. */
static inline struct hf_slices hf_slices_of(struct hf_data data, int count)
{
    return (struct hf_slices){data.buffer, data.type, data.count / count, data.count % count, NULL};
}

static inline MPI_Count hf_slice_start(const struct hf_slices *slices, int index)
{
    return slices->starts ? slices->starts[index] : index * slices->each + HF_MIN(index, slices->longer);
}

/* Returns the slices from `first` to `end` - 1 as one buffer. */
static inline struct hf_data hf_slices_between(const struct hf_slices *slices, int first, int end)
{
    MPI_Count start = hf_slice_start(slices, first);
    return hf_data_part(HF_DATA(slices->buffer, 0, slices->type), start, hf_slice_start(slices, end) - start);
}

static inline struct hf_data hf_slice(const struct hf_slices *slices, int index)
{
    return hf_slices_between(slices, index, index + 1);
}

/* A range of slices that may wrap around the vector's end. parts[1] is what follows the wrap, and may be empty. */
struct hf_arc {
    struct hf_data parts[2];
};

/* The `count` consecutive slices that start at slice (rank + distance) modulo the team's size. */
static inline struct hf_arc hf_arc_of(const struct hf_team *team, const struct hf_slices *slices, int distance,
                                      int count)
{
    int first = hf_team_after(team, distance), before_wrap = HF_MIN(count, team->size - first);
    return (struct hf_arc){
        {hf_slices_between(slices, first, first + before_wrap), hf_slices_between(slices, 0, count - before_wrap)}};
}

static inline void hf_team_send_arc(const struct hf_team *team, int rank, struct hf_arc arc)
{
    hf_team_send_any(team, rank, arc.parts[0]);
    hf_team_send_any(team, rank, arc.parts[1]);
}

static inline void hf_team_receive_arc(const struct hf_team *team, int rank, struct hf_arc arc)
{
    hf_team_receive_any(team, rank, arc.parts[0]);
    hf_team_receive_any(team, rank, arc.parts[1]);
}

/* Returns how many elements of a long reduction to process at a time, so that the temporary buffers stay in cache. */
MPI_Count hf_segment_length(const struct hf_team *team, const struct hf_datatype *type);

/* Schedules an in-place allgather: each rank starts with its own slice, and ends with all slices. */
void hf_plan_allgather_slices(const struct hf_team *team, const struct hf_slices *slices);

/* Schedules an allgather into `slices`. This rank's contribution is read from `own`. */
void hf_plan_share_own(const struct hf_team *team, struct hf_data own, const struct hf_slices *slices);

/* Schedules an in-place allgather for when rank 0 already has all slices. Rank 0's buffer is not written. */
void hf_plan_allgather_slices_of_root(const struct hf_team *team, const struct hf_slices *slices);

/* Schedules a reduce-scatter that leaves rank i's result in slice i of `work`, a vector laid out like the input. The
 * other slices of `work` may be overwritten. `work` may be the input buffer. */
void hf_plan_reduce_slices(const struct hf_team *team, const struct hf_slices *in, void *work, const struct hf_op *op);

/* Schedules a reduce-scatter that leaves this rank's result at the start of `result`, which may be the input buffer. */
void hf_plan_reduce_scatter(const struct hf_team *team, const struct hf_slices *in, void *result,
                            const struct hf_op *op);
