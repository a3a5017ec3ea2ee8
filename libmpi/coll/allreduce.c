#include "libmpi/coll/coll.h"

/* Recursive doubling: log p rounds, and two more when p is not a power of two. Operands stay in rank order, so every
 * rank gets the same bits. */
void hf_plan_allreduce(const struct hf_team *team, const void *in, struct hf_data result, const struct hf_op *op)
{
    struct hf_schedule *schedule = team->schedule;
    struct hf_data mine = result, theirs = result;
    if (in != MPI_IN_PLACE)
        hf_schedule_copy(schedule, HF_DATA(in, result.count, result.type), result);
    theirs.buffer = hf_schedule_scratch(schedule, result.count, result.type);
    int players = 1 << (31 - __builtin_clz((unsigned)team->size)), pairs = team->size - players;
    bool paired = team->rank < 2 * pairs;
    if (paired && team->rank % 2 == 0) {
        hf_team_send(team, team->rank + 1, result);
        hf_schedule_fence(schedule);
        hf_team_receive(team, team->rank + 1, result);
        hf_schedule_fence(schedule);
        return;
    }
    if (paired) {
        hf_team_receive(team, team->rank - 1, theirs);
        hf_schedule_fence(schedule);
        hf_schedule_reduce(schedule, theirs.buffer, mine, op);
    }
    int place = paired ? team->rank / 2 : team->rank - pairs;
    for (int bit = 1; bit < players; bit *= 2) {
        int other = place ^ bit, partner = other < pairs ? other * 2 + 1 : other + pairs;
        hf_team_send(team, partner, mine);
        hf_team_receive(team, partner, theirs);
        hf_schedule_fence(schedule);
        if (other > place) {
            struct hf_data lower = mine;
            mine = theirs;
            theirs = lower;
        }
        hf_schedule_reduce(schedule, theirs.buffer, mine, op);
    }
    if (mine.buffer != result.buffer)
        hf_schedule_copy(schedule, mine, result);
    if (paired) {
        hf_team_send(team, team->rank - 1, result);
        hf_schedule_fence(schedule);
    }
}

int hf_allreduce(const void *send_buffer, void *receive_buffer, MPI_Count count, struct hf_datatype *type,
                 struct hf_op *op, struct hf_comm *comm, struct hf_form form)
{
    HF_TRY(hf_op_check(op, type));
    struct hf_team team = hf_schedule_begin(comm, form);
    hf_plan_allreduce(&team, send_buffer, HF_DATA(receive_buffer, count, type), op);
    return hf_schedule_finish(team.schedule);
}
