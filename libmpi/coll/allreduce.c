/* MPI_Allreduce. Every rank gets a bitwise identical result, because each element is either computed by one rank, or
 * computed by all ranks with the operands in the same order. */
#include "libmpi/base/settings.h"
#include "libmpi/coll/coll.h"
#include "libmpi/coll/layout.h"
#include "libmpi/coll/slices.h"
#include "libmpi/coll/staging.h"

static struct hf_operands stage(const struct hf_team *team, const void *in, struct hf_data result)
{
    return hf_operands_stage(team->schedule, (struct hf_operands){in, result.count, result, .may_alias = true});
}

static bool is_long(struct hf_data data, int ranks)
{
    return hf_bytes(data) >= hf_settings.allreduce_long && data.count >= ranks;
}

/* Allreduces by recursive doubling: log p rounds, each of which sends the whole vector. When p is not a power of two,
 * the lowest ranks first pair up, so that a power of two remains. The even rank of each pair gives its data to the odd
 * one, and then only waits for the result. */
static void reduce_by_doubling(const struct hf_team *team, const void *in, struct hf_data result,
                               const struct hf_op *op)
{
    struct hf_schedule *schedule = team->schedule;
    struct hf_data mine = HF_DATA(in, result.count, result.type);
    int players = 1 << (31 - __builtin_clz((unsigned)team->size)), pairs = team->size - players;
    bool paired = team->rank < 2 * pairs;
    if (paired && team->rank % 2 == 0) {
        hf_team_send(team, team->rank + 1, mine);
        hf_schedule_fence(schedule);
        hf_team_receive(team, team->rank + 1, result);
        hf_schedule_fence(schedule);
        return;
    }
    struct hf_data theirs = hf_schedule_scratch_like(schedule, result);
    if (paired) {
        hf_team_receive(team, team->rank - 1, theirs);
        hf_schedule_fence(schedule);
        hf_schedule_combine(schedule, theirs.buffer, mine.buffer, result, op);
        mine = result;
    }
    int place = paired ? team->rank / 2 : team->rank - pairs;
    for (int bit = 1; bit < players; bit *= 2) {
        int other = place ^ bit, partner = other < pairs ? other * 2 + 1 : other + pairs;
        hf_team_send(team, partner, mine);
        hf_team_receive(team, partner, theirs);
        hf_schedule_fence(schedule);
        hf_schedule_combine(schedule, other < place ? theirs.buffer : mine.buffer,
                            other < place ? mine.buffer : theirs.buffer, result, op);
        mine = result;
    }
    if (paired) {
        hf_team_send(team, team->rank - 1, result);
        hf_schedule_fence(schedule);
    }
}

/* Allreduces with a reduce-scatter and then an allgather, so that each rank sends less than twice the data. For the
 * hierarchical form, `team` is this node's ranks, and `column` has the rank with the same node-local index on every
 * node. Each rank then also allreduces its slice over `column` between the two phases. Otherwise `column` is NULL. */
static void reduce_by_slices(const struct hf_team *team, const struct hf_team *column, const void *in,
                             struct hf_data result, const struct hf_op *op)
{
    struct hf_scratch_mark mark = hf_schedule_mark(team->schedule);
    MPI_Count length = hf_segment_length(team, result.type) * (column ? HF_MIN(column->size, 4) : 1);
    for (MPI_Count done = 0; done < result.count; done += length) {
        struct hf_operands segment = stage(team, hf_offset(in, done * result.type->extent),
                                           hf_data_part(result, done, HF_MIN(length, result.count - done)));
        struct hf_slices results = hf_slices_of(segment.out, team->size), inputs = results;
        inputs.buffer = (void *)segment.in;
        hf_plan_reduce_slices(team, &inputs, results.buffer, op);
        if (column)
            hf_plan_allreduce(column, MPI_IN_PLACE, hf_slice(&results, team->rank), op);
        hf_plan_allgather_slices(team, &results);
        hf_operands_unstage(team->schedule, &segment);
        hf_schedule_rewind(team->schedule, mark);
    }
}

static void reduce_in_tiers(const struct hf_tiers *tiers, const void *in, struct hf_data result, const struct hf_op *op)
{
    hf_plan_reduce(&tiers->node, in, result, op, 0);
    if (tiers->leads)
        hf_plan_allreduce(&tiers->leaders, MPI_IN_PLACE, result, op);
    hf_plan_bcast(&tiers->node, result, 0);
}

void hf_plan_allreduce(const struct hf_team *team, const void *in, struct hf_data result, const struct hf_op *op)
{
    struct hf_tiers tiers;
    if (in == MPI_IN_PLACE)
        in = result.buffer;
    if (team->size == 1) {
        if (in != result.buffer)
            hf_schedule_copy(team->schedule, HF_DATA(in, result.count, result.type), result);
        return;
    }
    bool has_tiers = hf_tiers_of(team, 0, hf_order_for(op), &tiers);
    if (has_tiers ? tiers.even && is_long(result, tiers.node.size) : is_long(result, team->size)) {
        reduce_by_slices(has_tiers ? &tiers.node : team, has_tiers ? &tiers.column : NULL, in, result, op);
        return;
    }
    struct hf_operands whole = stage(team, in, result);
    if (has_tiers) {
        reduce_in_tiers(&tiers, whole.in, whole.out, op);
    } else if (hf_team_is_oversubscribed(team)) {
        hf_plan_reduce(team, whole.in, whole.out, op, 0);
        hf_plan_bcast(team, whole.out, 0);
    } else {
        reduce_by_doubling(team, whole.in, whole.out, op);
    }
    hf_operands_unstage(team->schedule, &whole);
}

static void allreduce_across(const struct hf_team *team, const void *in, struct hf_data result, const struct hf_op *op)
{
    struct hf_operands whole =
        hf_operands_stage(team->schedule, (struct hf_operands){in, result.count, result, .may_alias = false});
    struct hf_data local = team->rank ? whole.out : hf_schedule_scratch_like(team->schedule, result);
    hf_plan_reduce(team, whole.in, local, op, 0);
    hf_plan_swap_with_remote(team, local, whole.out);
    hf_plan_bcast(team, whole.out, 0);
    hf_operands_unstage(team->schedule, &whole);
}

int hf_allreduce(const void *send_buffer, void *receive_buffer, MPI_Count count, struct hf_datatype *type,
                 struct hf_op *op, struct hf_comm *comm, struct hf_form form)
{
    HF_TRY(hf_check_reduction(send_buffer, receive_buffer, count, type, op, comm));
    struct hf_team team = hf_schedule_begin(comm, form);
    struct hf_call call = {
        .collective = HF_CALL_ALLREDUCE, .in = send_buffer, .data = {receive_buffer, count, type}, .op = op};
    if (!hf_schedule_reuse(team.schedule, &call))
        (comm->inter ? allreduce_across : hf_plan_allreduce)(&team, send_buffer, call.data, op);
    return hf_schedule_finish(team.schedule);
}
