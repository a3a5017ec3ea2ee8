#include "libmpi/coll/coll.h"
#include "libmpi/coll/tree.h"

/* Gathers up a tree, in at most ceil(log p) rounds. Each rank sends its subtree's blocks packed in one message. */
static void gather_up_tree(const struct hf_team *team, struct hf_data own, struct hf_data blocks, int root,
                           MPI_Count bytes)
{
    struct hf_schedule *schedule = team->schedule;
    struct hf_team rooted = hf_team_rooted(team, root);
    struct hf_tree tree;
    hf_tree_make(&tree, &rooted, bytes);
    struct hf_data packed = own;
    if (tree.child_count) {
        packed = hf_schedule_scratch_bytes(schedule, (tree.end - rooted.rank) * bytes);
        for (int i = 0; i < tree.child_count; i++)
            hf_team_receive(&rooted, tree.children[i],
                            hf_data_part(packed, (tree.children[i] - rooted.rank) * bytes,
                                         (tree.children[i + 1] - tree.children[i]) * bytes));
        hf_schedule_copy(schedule, own, hf_data_part(packed, 0, bytes));
        hf_schedule_fence(schedule);
    }
    if (rooted.rank) {
        hf_team_send(&rooted, tree.parent, packed);
        return;
    }
    int rest = team->size - root;
    hf_schedule_copy(schedule, hf_data_part(packed, 0, rest * bytes),
                     hf_data_part(blocks, root * blocks.count, rest * blocks.count));
    hf_schedule_copy(schedule, hf_data_part(packed, rest * bytes, root * bytes),
                     hf_data_part(blocks, 0, root * blocks.count));
}

/* Runs at the root, and receives each rank's block straight into `blocks`. `own` is the root's own block, or NULL if
 * the root is not one of `senders`, as on an intercommunicator. */
static void receive_each(const struct hf_team *senders, const struct hf_blocks *blocks, const struct hf_data *own)
{
    for (int rank = 0; rank < senders->size; rank++)
        if (rank != senders->rank)
            hf_team_receive_any(senders, rank, hf_block(blocks, rank));
    if (own)
        hf_schedule_copy_unless_there(senders->schedule, *own, hf_block(blocks, senders->rank));
}

void hf_plan_gather(const struct hf_team *team, struct hf_data own, struct hf_data blocks, int root)
{
    MPI_Count bytes = hf_bytes(team->rank == root ? blocks : own);
    if (hf_blocks_use_tree(team->size, bytes))
        gather_up_tree(team, own, blocks, root, bytes);
    else if (team->rank == root)
        receive_each(team, HF_BLOCKS_LIKE(blocks), &own);
    else
        hf_team_send_any(team, root, own);
    hf_schedule_fence(team->schedule);
}

static void gather_across(const struct hf_team *team, const struct hf_blocks *sent, const struct hf_blocks *received,
                          int root)
{
    struct hf_team remote = hf_schedule_peers(team->schedule);
    bool equal = received->shape == HF_EQUAL_BLOCKS;
    if (root == MPI_ROOT) {
        if (equal && hf_blocks_use_tree(remote.size, hf_bytes(hf_block(received, 0))))
            hf_team_receive(&remote, 0, hf_blocks_whole(received, remote.size));
        else
            receive_each(&remote, received, NULL);
        return;
    }
    struct hf_data own = hf_block(sent, 0);
    if (equal && hf_blocks_use_tree(team->size, hf_bytes(own))) {
        struct hf_data packed = hf_schedule_scratch_bytes(team->schedule, team->rank ? 0 : team->size * hf_bytes(own));
        hf_plan_gather(team, own, hf_data_part(packed, 0, hf_bytes(own)), 0);
        if (team->rank == 0)
            hf_team_send(&remote, root, packed);
    } else {
        hf_team_send_any(&remote, root, own);
    }
}

static void gather_within(const struct hf_team *team, const struct hf_blocks *sent, const struct hf_blocks *received,
                          int root)
{
    bool is_root = team->rank == root;
    struct hf_data own = is_root && sent->buffer == MPI_IN_PLACE ? hf_block(received, root) : hf_block(sent, 0);
    if (received->shape == HF_EQUAL_BLOCKS)
        hf_plan_gather(team, own, is_root ? hf_block(received, 0) : HF_NO_DATA, root);
    else if (is_root)
        receive_each(team, received, &own);
    else
        hf_team_send_any(team, root, own);
}

int hf_gather(struct hf_blocks *sent, struct hf_blocks *received, int root, struct hf_comm *comm, struct hf_form form)
{
    HF_TRY(hf_check_rooted(received, "recv", sent, "send", root, comm));
    struct hf_team team = hf_schedule_begin(comm, form);
    if (!comm->inter)
        gather_within(&team, sent, received, root);
    else if (root != MPI_PROC_NULL)
        gather_across(&team, sent, received, root);
    return hf_schedule_finish(team.schedule);
}
