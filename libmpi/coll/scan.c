#include "libmpi/base/settings.h"
#include "libmpi/coll/coll.h"
#include "libmpi/coll/staging.h"

/* Scans by recursive doubling, in ceil(log p) rounds. Each round sends the whole vector, and doubles the number of
 * ranks whose inputs a partial result includes. */
static void scan_by_doubling(const struct hf_team *team, const void *in, struct hf_data result, const struct hf_op *op)
{
    struct hf_schedule *schedule = team->schedule;
    struct hf_data mine = HF_DATA(in, result.count, result.type);
    struct hf_data lower = team->rank ? hf_schedule_scratch_like(schedule, result) : HF_NO_DATA;
    for (int64_t distance = 1; distance < team->size; distance *= 2) {
        if (team->rank + distance < team->size)
            hf_team_send(team, team->rank + (int)distance, mine);
        if (team->rank < distance)
            continue;
        hf_team_receive(team, team->rank - (int)distance, lower);
        hf_schedule_fence(schedule);
        hf_schedule_combine(schedule, lower.buffer, mine.buffer, result, op);
        mine = result;
    }
    if (mine.buffer != result.buffer)
        hf_schedule_copy(schedule, mine, result);
    hf_schedule_fence(schedule);
}

/* Scans along a pipeline: each rank passes its result to the next rank in segments, and so sends the data only once.
 * The cost is latency, since the first segment takes p - 1 hops to reach the last rank. */
static void scan_along_chain(const struct hf_team *team, const void *in, struct hf_data result, const struct hf_op *op)
{
    struct hf_schedule *schedule = team->schedule;
    MPI_Count length = HF_MAX(hf_settings.scan_segment / result.type->size, 1);
    void *lower = hf_schedule_scratch(schedule, length, result.type);
    for (MPI_Count done = 0; done < result.count; done += length) {
        struct hf_data segment = hf_data_part(result, done, HF_MIN(length, result.count - done));
        void *mine = hf_offset(in, done * result.type->extent);
        if (team->rank)
            hf_team_receive(team, team->rank - 1, HF_DATA(lower, segment.count, segment.type));
        hf_schedule_fence(schedule);
        if (team->rank)
            hf_schedule_combine(schedule, lower, mine, segment, op);
        else if (mine != segment.buffer)
            hf_schedule_copy(schedule, HF_DATA(mine, segment.count, segment.type), segment);
        if (team->rank + 1 < team->size)
            hf_team_send(team, team->rank + 1, segment);
    }
    hf_schedule_fence(schedule);
}

static void plan_scan(const struct hf_team *team, const void *in, struct hf_data result, const struct hf_op *op)
{
    if (hf_bytes(result) >= (MPI_Count)team->size * hf_settings.scan_segment / 2 && result.count >= team->size)
        scan_along_chain(team, in, result, op);
    else
        scan_by_doubling(team, in, result, op);
}

int hf_scan(const void *send_buffer, void *receive_buffer, MPI_Count count, struct hf_datatype *type, struct hf_op *op,
            struct hf_comm *comm, struct hf_form form)
{
    HF_TRY(hf_check_reduction(send_buffer, receive_buffer, count, type, op, comm));
    struct hf_team team = hf_schedule_begin(comm, form);
    struct hf_operands on_host = hf_operands_stage(
        team.schedule, (struct hf_operands){send_buffer, count, {receive_buffer, count, type}, .may_alias = false});
    plan_scan(&team, send_buffer == MPI_IN_PLACE ? on_host.out.buffer : on_host.in, on_host.out, op);
    hf_operands_unstage(team.schedule, &on_host);
    return hf_schedule_finish(team.schedule);
}

/* Does an exclusive scan: each rank sends its input to the next, and ranks 1 to p - 1 run an inclusive scan on what
 * they received. */
static void plan_exscan(const struct hf_team *team, const void *in, struct hf_data result, const struct hf_op *op)
{
    struct hf_data input = HF_DATA(in == MPI_IN_PLACE ? result.buffer : in, result.count, result.type);
    if (team->rank + 1 < team->size)
        hf_team_send(team, team->rank + 1, input);
    if (team->rank == 0)
        return;
    struct hf_data lower = in == MPI_IN_PLACE ? hf_schedule_scratch_like(team->schedule, result) : result;
    hf_team_receive(team, team->rank - 1, lower);
    hf_schedule_fence(team->schedule);
    struct hf_team rest = hf_team_rooted(team, 1);
    rest.size--;
    plan_scan(&rest, lower.buffer, result, op);
}

int hf_exscan(const void *send_buffer, void *receive_buffer, MPI_Count count, struct hf_datatype *type,
              struct hf_op *op, struct hf_comm *comm, struct hf_form form)
{
    /* Rank 0 gets no result, so a dummy address is checked in place of its recvbuf. The real recvbuf is still checked
     * if it holds the input (MPI_IN_PLACE), or equals sendbuf, which is an error. */
    bool unused = comm->rank == 0 && send_buffer != MPI_IN_PLACE && send_buffer != receive_buffer;
    HF_TRY(hf_check_reduction(send_buffer, unused ? &unused : receive_buffer, count, type, op, comm));
    struct hf_team team = hf_schedule_begin(comm, form);
    struct hf_operands on_host = hf_operands_stage(
        team.schedule,
        (struct hf_operands){send_buffer, count, {receive_buffer, comm->rank ? count : 0, type}, .may_alias = false});
    plan_exscan(&team, on_host.in, HF_DATA(on_host.out.buffer, count, type), op);
    hf_operands_unstage(team.schedule, &on_host);
    return hf_schedule_finish(team.schedule);
}
