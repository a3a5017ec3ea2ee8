#include <stdlib.h>

#include "libmpi/coll/coll.h"
#include "libmpi/coll/slices.h"
#include "libmpi/coll/staging.h"

enum { SHORT_BYTES = 4 * HF_KIB };

/* Allreduces the whole vector, and keeps only this rank's block. It is used for short data with a non-commutative
 * operation, for which hf_plan_reduce_scatter would take p - 1 rounds. */
static void reduce_all_then_pick(const struct hf_team *team, const struct hf_slices *in, struct hf_data result,
                                 const struct hf_op *op)
{
    struct hf_data whole = hf_schedule_scratch_like(team->schedule, hf_slices_between(in, 0, team->size));
    hf_plan_allreduce(team, in->buffer, whole, op);
    hf_schedule_copy(team->schedule, hf_data_part(whole, hf_slice_start(in, team->rank), result.count), result);
}

static void reduce_across(const struct hf_team *team, const struct hf_slices *in, struct hf_data result,
                          const struct hf_op *op)
{
    struct hf_schedule *schedule = team->schedule;
    struct hf_data whole = hf_slices_between(in, 0, team->size);
    if (team->rank) {
        hf_plan_reduce(team, in->buffer, whole, op, 0);
        hf_team_receive_any(team, 0, result);
        return;
    }
    struct hf_data local = hf_schedule_scratch_like(schedule, whole),
                   remote = hf_schedule_scratch_like(schedule, whole);
    hf_plan_reduce(team, in->buffer, local, op, 0);
    hf_plan_swap_with_remote(team, local, remote);
    struct hf_slices results = *in;
    results.buffer = remote.buffer;
    for (int rank = 1; rank < team->size; rank++)
        hf_team_send_any(team, rank, hf_slice(&results, rank));
    hf_schedule_copy(schedule, hf_slice(&results, 0), result);
}

static int run(struct hf_slices in, void *receive_buffer, const struct hf_op *op, struct hf_comm *comm,
               struct hf_form form)
{
    struct hf_data result = HF_DATA(receive_buffer, hf_slice(&in, comm->rank).count, in.type);
    MPI_Count total = hf_slice_start(&in, comm->size);
    bool in_place = hf_is_in_place(in.buffer, comm);
    HF_TRY(hf_check_reduction(in.buffer, receive_buffer, in_place ? total : result.count, in.type, op, comm));
    if (!in_place && hf_buffer_is_bad(in.buffer, total, in.type))
        return hf_bad_buffer("sendbuf", in.buffer);
    struct hf_team team = hf_schedule_begin(comm, form);
    struct hf_operands on_host =
        hf_operands_stage(team.schedule, (struct hf_operands){in.buffer, total, result, .may_alias = false});
    result = on_host.out;
    in.buffer = in_place ? result.buffer : (void *)on_host.in;
    if (comm->inter)
        reduce_across(&team, &in, result, op);
    else if (!op->commutative && total * in.type->size <= SHORT_BYTES)
        reduce_all_then_pick(&team, &in, result, op);
    else
        hf_plan_reduce_scatter(&team, &in, result.buffer, op);
    hf_operands_unstage(team.schedule, &on_host);
    return hf_schedule_finish(team.schedule);
}

int hf_reduce_scatter(const void *send_buffer, void *receive_buffer, struct hf_integers counts,
                      struct hf_datatype *type, struct hf_op *op, struct hf_comm *comm, struct hf_form form)
{
    MPI_Count total;
    HF_TRY(hf_counts_check(counts, "recv", comm->size, &total));
    MPI_Count *starts = hf_allocate(((size_t)comm->size + 1) * sizeof *starts);
    for (int rank = 0; rank < comm->size; rank++)
        starts[rank + 1] = starts[rank] + hf_integer_at(counts, rank);
    struct hf_slices in = {.buffer = (void *)send_buffer, .type = type, .starts = starts};
    int error = run(in, receive_buffer, op, comm, form);
    free(starts);
    return error;
}

int hf_reduce_scatter_block(const void *send_buffer, void *receive_buffer, MPI_Count count, struct hf_datatype *type,
                            struct hf_op *op, struct hf_comm *comm, struct hf_form form)
{
    struct hf_slices in = {.buffer = (void *)send_buffer, .type = type, .each = count};
    return run(in, receive_buffer, op, comm, form);
}
