#include "libmpi/coll/slices.h"

enum { SEGMENT_BYTES_PER_RANK = 256 * HF_KIB, LONGEST_SEGMENT_BYTES = 16 * HF_MIB };

MPI_Count hf_segment_length(const struct hf_team *team, const struct hf_datatype *type)
{
    MPI_Count slice_bytes = HF_MIN(SEGMENT_BYTES_PER_RANK, LONGEST_SEGMENT_BYTES / team->size);
    return HF_MAX(slice_bytes / HF_MAX(type->size, 1), 1) * team->size;
}

/* Schedules Bruck's allgather, which takes ceil(log p) rounds. `informed` is a rank that already has all slices and
 * receives nothing, or MPI_PROC_NULL. The first round sends this rank's slice straight from `own`, so that the send
 * overlaps with copying `own` into `slices`. */
static void allgather_bruck(const struct hf_team *team, struct hf_data own, const struct hf_slices *slices,
                            int informed)
{
    if (team->size == 1)
        hf_schedule_copy_unless_there(team->schedule, own, hf_slice(slices, 0));
    for (int held = 1, count; held < team->size; held += count) {
        count = HF_MIN(held, team->size - held);
        if (hf_team_before(team, held) != informed && held == 1)
            hf_team_send_any(team, hf_team_before(team, held), own);
        else if (hf_team_before(team, held) != informed)
            hf_team_send_arc(team, hf_team_before(team, held), hf_arc_of(team, slices, 0, count));
        if (held == 1)
            hf_schedule_copy_unless_there(team->schedule, own, hf_slice(slices, team->rank));
        if (team->rank != informed)
            hf_team_receive_arc(team, hf_team_after(team, held), hf_arc_of(team, slices, held, count));
        hf_schedule_fence(team->schedule);
    }
}

void hf_plan_allgather_slices(const struct hf_team *team, const struct hf_slices *slices)
{
    allgather_bruck(team, hf_slice(slices, team->rank), slices, MPI_PROC_NULL);
}

void hf_plan_share_own(const struct hf_team *team, struct hf_data own, const struct hf_slices *slices)
{
    allgather_bruck(team, own, slices, MPI_PROC_NULL);
}

void hf_plan_allgather_slices_of_root(const struct hf_team *team, const struct hf_slices *slices)
{
    allgather_bruck(team, hf_slice(slices, team->rank), slices, 0);
}

static MPI_Count length_of(struct hf_arc arc)
{
    return arc.parts[0].count + arc.parts[1].count;
}

/* Returns an arc whose two parts are as long as those of `arc` (the slices before and after the vector wraps around),
 * but lie end to end in `buffer`, from element `start` on. */
static struct hf_arc straightened(struct hf_arc arc, void *buffer, MPI_Count start)
{
    struct hf_data line = HF_DATA(buffer, 0, arc.parts[0].type);
    return (struct hf_arc){{hf_data_part(line, start, arc.parts[0].count),
                            hf_data_part(line, start + arc.parts[0].count, arc.parts[1].count)}};
}

/* The buffer for partial results. It is laid out like the input or, with `start_at_own`, rotated so that this rank's
 * slice comes first. */
struct partials {
    struct hf_slices slices;
    bool start_at_own;
};

static struct hf_arc partials_at(const struct hf_team *team, const struct partials *partials, int distance, int count)
{
    struct hf_arc arc = hf_arc_of(team, &partials->slices, distance, count);
    if (!partials->start_at_own)
        return arc;
    return straightened(arc, partials->slices.buffer, length_of(hf_arc_of(team, &partials->slices, 0, distance)));
}

/* Schedules a reduce-scatter by recursive halving on a ring (Traeff's algorithm): ceil(log p) rounds for any p, and
 * each rank sends p - 1 slices. A rank holds partial results for `held` consecutive slices, starting with its own. Each
 * round sends the second half of those slices to the rank that owns the first slice sent. */
static void reduce_by_halving(const struct hf_team *team, const struct hf_slices *in, const struct partials *partials,
                              const struct hf_op *op)
{
    struct hf_schedule *schedule = team->schedule;
    struct hf_scratch_mark mark = hf_schedule_mark(schedule);
    bool in_place = !partials->start_at_own && partials->slices.buffer == in->buffer;
    for (int held = team->size, kept; held > 1; held = kept) {
        kept = held - held / 2;
        int moved = held - kept;
        bool from_input = held == team->size && !in_place;
        struct hf_arc sums = partials_at(team, partials, 0, moved), arriving = sums;
        struct hf_arc own = from_input ? hf_arc_of(team, in, 0, moved) : sums;
        if (!from_input)
            arriving = straightened(sums, hf_schedule_scratch(schedule, length_of(sums), in->type), 0);
        hf_team_send_arc(team, hf_team_after(team, kept),
                         from_input ? hf_arc_of(team, in, kept, moved) : partials_at(team, partials, kept, moved));
        int sender = hf_team_before(team, kept);
        bool absorbs[HF_COUNT_OF(sums.parts)];
        for (size_t i = 0; i < HF_COUNT_OF(sums.parts); i++) {
            if ((absorbs[i] = hf_team_can_absorb(team, sender, sums.parts[i], op)))
                hf_team_absorb(team, sender, own.parts[i].buffer, sums.parts[i], op);
            else
                hf_team_receive_any(team, sender, arriving.parts[i]);
        }
        if (from_input && kept > moved)
            hf_schedule_copy(schedule, hf_arc_of(team, in, moved, 1).parts[0],
                             partials_at(team, partials, moved, 1).parts[0]);
        hf_schedule_fence(schedule);
        for (size_t i = 0; i < HF_COUNT_OF(sums.parts); i++)
            if (sums.parts[i].count && !absorbs[i])
                hf_schedule_reduce(schedule, (from_input ? own : arriving).parts[i].buffer, sums.parts[i], op);
        hf_schedule_rewind(schedule, mark);
    }
}

/* Schedules a reduce-scatter for a non-commutative operation, in p - 1 rounds. To keep rank order, operands from lower
 * ranks are reduced into `result`, those from higher ranks into `higher`, and the two are combined at the end. */
static void reduce_pairwise(const struct hf_team *team, const struct hf_slices *in, struct hf_data result,
                            const struct hf_op *op)
{
    struct hf_schedule *schedule = team->schedule;
    struct hf_data arriving = hf_schedule_scratch_like(schedule, result);
    struct hf_data higher = hf_schedule_scratch_like(schedule, result);
    hf_schedule_copy_unless_there(schedule, hf_slice(in, team->rank), result);
    for (int distance = 1; distance < team->size; distance++) {
        int to = hf_team_after(team, distance), from = hf_team_before(team, distance);
        hf_team_receive_any(team, from, from == team->size - 1 ? higher : arriving);
        hf_team_send_any(team, to, hf_slice(in, to));
        hf_schedule_fence(schedule);
        if (from != team->size - 1)
            hf_schedule_reduce(schedule, arriving.buffer, from < team->rank ? result : higher, op);
    }
    if (team->rank < team->size - 1)
        hf_schedule_combine(schedule, result.buffer, higher.buffer, result, op);
}

static void reduce(const struct hf_team *team, const struct hf_slices *in, void *work, bool start_at_own,
                   const struct hf_op *op)
{
    struct partials partials = {*in, start_at_own};
    partials.slices.buffer = work;
    if (team->size == 1)
        hf_schedule_copy_unless_there(team->schedule, hf_slice(in, 0), partials_at(team, &partials, 0, 1).parts[0]);
    else if (op->commutative)
        reduce_by_halving(team, in, &partials, op);
    else
        reduce_pairwise(team, in, partials_at(team, &partials, 0, 1).parts[0], op);
}

void hf_plan_reduce_slices(const struct hf_team *team, const struct hf_slices *in, void *work, const struct hf_op *op)
{
    reduce(team, in, work, false, op);
}

void hf_plan_reduce_scatter(const struct hf_team *team, const struct hf_slices *in, void *result,
                            const struct hf_op *op)
{
    int held = op->commutative ? team->size - team->size / 2 : 1;
    if (held == 1 && result != in->buffer) {
        reduce(team, in, result, true, op);
        return;
    }
    void *work = hf_schedule_scratch(team->schedule, length_of(hf_arc_of(team, in, 0, held)), in->type);
    MPI_Count count = hf_slice(in, team->rank).count;
    reduce(team, in, work, true, op);
    hf_schedule_copy(team->schedule, HF_DATA(work, count, in->type), HF_DATA(result, count, in->type));
}
