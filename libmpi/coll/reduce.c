#include "libmpi/base/settings.h"
#include "libmpi/coll/chain.h"
#include "libmpi/coll/coll.h"
#include "libmpi/coll/slices.h"
#include "libmpi/coll/staging.h"
#include "libmpi/coll/tree.h"

/* Reduces up a tree to rank 0, in at most ceil(log p) rounds. Each message carries a whole vector. Operands are
 * combined in the order of the team's ranks. */
static void reduce_up_tree(const struct hf_team *team, struct hf_data in, void *result, const struct hf_op *op)
{
    struct hf_schedule *schedule = team->schedule;
    struct hf_tree tree;
    hf_tree_make(&tree, team, hf_bytes(in));
    void *arriving[HF_MOST_CHILDREN];
    int last = tree.child_count - 1;
    /* The first child's data needs no other's, so it can be reduced as it arrives. */
    bool absorbs = last >= 0 && hf_team_can_absorb(team, tree.children[0], in, op);
    for (int i = 0; i <= last; i++) {
        bool straight = team->rank == 0 && i == last && (result != in.buffer || (absorbs && !i));
        arriving[i] = straight ? result : hf_schedule_scratch(schedule, in.count, in.type);
        if (absorbs && !i)
            hf_team_absorb(team, tree.children[i], in.buffer, HF_DATA(arriving[i], in.count, in.type), op);
        else
            hf_team_receive(team, tree.children[i], HF_DATA(arriving[i], in.count, in.type));
    }
    hf_schedule_fence(schedule);
    struct hf_data partial = in;
    for (int i = 0; i <= last; i++) {
        struct hf_data sum = HF_DATA(team->rank == 0 && i == last ? result : arriving[i], in.count, in.type);
        if (!absorbs || i)
            hf_schedule_combine(schedule, partial.buffer, arriving[i], sum, op);
        partial = sum;
    }
    if (team->rank)
        hf_team_send(team, tree.parent, partial);
    else if (partial.buffer != result)
        hf_schedule_copy(schedule, partial, HF_DATA(result, in.count, in.type));
    hf_schedule_fence(schedule);
}

/* Reduces to rank 0, which forwards the result to `root`. This is for non-commutative operations, since a tree rooted
 * at any other rank would reorder the operands. */
static void reduce_in_order(const struct hf_team *team, struct hf_data in, void *result, const struct hf_op *op,
                            int root)
{
    void *first = team->rank == 0 ? hf_schedule_scratch(team->schedule, in.count, in.type) : NULL;
    reduce_up_tree(team, in, first, op);
    if (team->rank == 0)
        hf_team_send(team, root, HF_DATA(first, in.count, in.type));
    else if (team->rank == root)
        hf_team_receive(team, 0, HF_DATA(result, in.count, in.type));
    hf_schedule_fence(team->schedule);
}

/* Reduces with a reduce-scatter and then a gather to the root, so that the root receives less than twice the data. */
static void reduce_by_slices(const struct hf_team *team, struct hf_data in, void *result, const struct hf_op *op,
                             int root)
{
    struct hf_slices slices = hf_slices_of(in, team->size);
    if (team->rank == root) {
        hf_plan_reduce_slices(team, &slices, result, op);
        slices.buffer = result;
        for (int distance = 1; distance < team->size; distance++)
            hf_team_receive_any(team, hf_team_after(team, distance), hf_slice(&slices, hf_team_after(team, distance)));
    } else {
        struct hf_data own = hf_schedule_scratch_like(team->schedule, hf_slice(&slices, team->rank));
        hf_plan_reduce_scatter(team, &slices, own.buffer, op);
        hf_team_send_any(team, root, own);
    }
    hf_schedule_fence(team->schedule);
}

static void reduce_segment(const struct hf_team *team, struct hf_data in, void *result, const struct hf_op *op,
                           int root)
{
    struct hf_team rooted = hf_team_rooted(team, root);
    if (hf_bytes(in) >= hf_settings.reduce_long && team->size > 2 && in.count >= team->size)
        reduce_by_slices(team, in, result, op, root);
    else if (op->commutative || root == 0)
        reduce_up_tree(&rooted, in, result, op);
    else
        reduce_in_order(team, in, result, op, root);
}

static void reduce_in_tiers(const struct hf_tiers *tiers, const void *in, struct hf_data result, const struct hf_op *op)
{
    if (tiers->node.size > 1) {
        if (tiers->leads && tiers->leaders.rank != tiers->leaders_root)
            result = hf_schedule_scratch_like(tiers->node.schedule, result);
        hf_plan_reduce(&tiers->node, in, result, op, tiers->node_root);
        in = MPI_IN_PLACE;
    }
    if (tiers->leads)
        hf_plan_reduce(&tiers->leaders, in, result, op, tiers->leaders_root);
}

/* The segments start at the far end of the chain, so the operation must be commutative. */
static void pass_up_chain(const struct hf_chain *chain, struct hf_data in, void *result, const struct hf_op *op)
{
    const struct hf_team *links = &chain->links;
    struct hf_schedule *schedule = links->schedule;
    struct hf_scratch_mark mark = hf_schedule_mark(schedule);
    bool is_root = chain->leads && !links->rank, receives = chain->leads && links->rank + 1 < links->size;
    MPI_Count length = HF_MAX(chain->segment_bytes / in.type->size, 1);
    for (MPI_Count done = 0; done < in.count; done += length) {
        struct hf_data own = hf_data_part(in, done, HF_MIN(length, in.count - done)), sum = own;
        if (chain->leads)
            sum.buffer = is_root ? hf_offset(result, done * in.type->extent)
                                 : hf_schedule_scratch(schedule, own.count, own.type);
        if (chain->node.size > 1) {
            reduce_segment(&chain->node, own, sum.buffer, op, chain->node_root);
            own = sum;
        }
        if (receives) {
            struct hf_data theirs = hf_schedule_scratch_like(schedule, own);
            hf_team_receive(links, links->rank + 1, theirs);
            hf_schedule_fence(schedule);
            hf_schedule_combine(schedule, theirs.buffer, own.buffer, sum, op);
        }
        if (chain->leads && !is_root)
            hf_team_send(links, links->rank - 1, receives ? sum : own);
        hf_schedule_rewind(schedule, mark);
    }
}

void hf_plan_reduce(const struct hf_team *team, const void *in, struct hf_data result, const struct hf_op *op, int root)
{
    struct hf_data input = HF_DATA(in == MPI_IN_PLACE ? result.buffer : in, result.count, result.type);
    struct hf_tiers tiers;
    struct hf_chain chain;
    if (team->size > 2 && op->commutative && hf_bytes(input) >= hf_settings.reduce_long &&
        hf_chain_of(team, root, hf_bytes(input), &chain)) {
        pass_up_chain(&chain, input, result.buffer, op);
    } else if (hf_tiers_of(team, root, hf_order_for(op), &tiers)) {
        reduce_in_tiers(&tiers, input.buffer, result, op);
    } else if (hf_bytes(input) < hf_settings.reduce_long) {
        reduce_segment(team, input, result.buffer, op, root);
    } else {
        struct hf_scratch_mark mark = hf_schedule_mark(team->schedule);
        for (MPI_Count done = 0, length = hf_segment_length(team, input.type); done < input.count; done += length) {
            reduce_segment(team, hf_data_part(input, done, HF_MIN(length, input.count - done)),
                           hf_data_part(result, done, 0).buffer, op, root);
            hf_schedule_rewind(team->schedule, mark);
        }
    }
}

static void reduce_across(const struct hf_team *team, const void *in, struct hf_data result, const struct hf_op *op,
                          int root)
{
    struct hf_team remote = hf_schedule_peers(team->schedule);
    if (root == MPI_ROOT) {
        hf_team_receive(&remote, 0, result);
    } else if (root != MPI_PROC_NULL) {
        if (team->rank == 0)
            result = hf_schedule_scratch_like(team->schedule, result);
        hf_plan_reduce(team, in, result, op, 0);
        if (team->rank == 0)
            hf_team_send(&remote, root, result);
    }
}

static int check(const void *in, const void *result, MPI_Count count, const struct hf_datatype *type,
                 const struct hf_op *op, int root, const struct hf_comm *comm)
{
    if (root == MPI_PROC_NULL)
        return MPI_SUCCESS;
    if (!type)
        return hf_bad_handle(MPI_ERR_TYPE, "datatype", "MPI_DATATYPE_NULL");
    if (!op)
        return hf_bad_handle(MPI_ERR_OP, "op", "MPI_OP_NULL");
    if (!comm->inter && root == comm->rank)
        return hf_check_reduction(in, result, count, type, op, comm);
    HF_TRY(hf_op_check(op, type));
    const void *used = root == MPI_ROOT ? result : in;
    return hf_buffer_is_bad(used, count, type) ? hf_bad_buffer(root == MPI_ROOT ? "recvbuf" : "sendbuf", used)
                                               : MPI_SUCCESS;
}

int hf_reduce(const void *send_buffer, void *receive_buffer, MPI_Count count, struct hf_datatype *type,
              struct hf_op *op, int root, struct hf_comm *comm, struct hf_form form)
{
    HF_TRY(check(send_buffer, receive_buffer, count, type, op, root, comm));
    struct hf_team team = hf_schedule_begin(comm, form);
    struct hf_call call = {HF_CALL_REDUCE, root, send_buffer, {receive_buffer, count, type}, op};
    if (!hf_schedule_reuse(team.schedule, &call)) {
        bool gives = root >= 0, gets = root == (comm->inter ? MPI_ROOT : comm->rank);
        struct hf_operands on_host = hf_operands_stage(
            team.schedule,
            (struct hf_operands){
                send_buffer, gives ? count : 0, {receive_buffer, gets ? count : 0, type}, .may_alias = false});
        on_host.out.count = count;
        (comm->inter ? reduce_across : hf_plan_reduce)(&team, on_host.in, on_host.out, op, root);
        hf_operands_unstage(team.schedule, &on_host);
    }
    return hf_schedule_finish(team.schedule);
}
