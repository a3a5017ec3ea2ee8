#include "libmpi/coll/coll.h"
#include "libmpi/coll/tree.h"

/* Scatters down a tree, in at most ceil(log p) rounds. Each rank receives its subtree's blocks in one message. */
static void scatter_down_tree(const struct hf_team *team, struct hf_data blocks, struct hf_data own, int root,
                              MPI_Count bytes)
{
    struct hf_schedule *schedule = team->schedule;
    struct hf_team rooted = hf_team_rooted(team, root);
    struct hf_tree tree;
    hf_tree_make(&tree, &rooted, bytes);
    if (!tree.child_count) {
        hf_team_receive(&rooted, tree.parent, own);
        return;
    }
    struct hf_data packed = hf_schedule_scratch_bytes(schedule, (tree.end - rooted.rank) * bytes);
    if (rooted.rank) {
        hf_team_receive(&rooted, tree.parent, packed);
        hf_schedule_fence(schedule);
        hf_schedule_copy(schedule, hf_data_part(packed, 0, bytes), own);
    } else {
        int rest = team->size - root;
        hf_schedule_copy(schedule, hf_data_part(blocks, root * blocks.count, rest * blocks.count),
                         hf_data_part(packed, 0, rest * bytes));
        hf_schedule_copy(schedule, hf_data_part(blocks, 0, root * blocks.count),
                         hf_data_part(packed, rest * bytes, root * bytes));
        hf_schedule_copy_unless_there(schedule, hf_data_part(blocks, root * blocks.count, blocks.count), own);
    }
    for (int i = tree.child_count; i--;)
        hf_team_send(&rooted, tree.children[i],
                     hf_data_part(packed, (tree.children[i] - rooted.rank) * bytes,
                                  (tree.children[i + 1] - tree.children[i]) * bytes));
}

/* Runs at the root, and sends each rank its block straight from `blocks`. `own` is where the root's own block goes, or
 * NULL if the root is not one of `receivers`, as on an intercommunicator. */
static void send_each(const struct hf_team *receivers, const struct hf_blocks *blocks, const struct hf_data *own)
{
    for (int rank = 0; rank < receivers->size; rank++)
        if (rank != receivers->rank)
            hf_team_send_any(receivers, rank, hf_block(blocks, rank));
    if (own)
        hf_schedule_copy_unless_there(receivers->schedule, hf_block(blocks, receivers->rank), *own);
}

void hf_plan_scatter(const struct hf_team *team, struct hf_data blocks, struct hf_data own, int root)
{
    MPI_Count bytes = hf_bytes(team->rank == root ? blocks : own);
    if (hf_blocks_use_tree(team->size, bytes))
        scatter_down_tree(team, blocks, own, root, bytes);
    else if (team->rank == root)
        send_each(team, HF_BLOCKS_LIKE(blocks), &own);
    else
        hf_team_receive_any(team, root, own);
    hf_schedule_fence(team->schedule);
}

static void scatter_across(const struct hf_team *team, const struct hf_blocks *sent, const struct hf_blocks *received,
                           int root)
{
    struct hf_team remote = hf_schedule_peers(team->schedule);
    bool equal = sent->shape == HF_EQUAL_BLOCKS;
    if (root == MPI_ROOT) {
        if (equal && hf_blocks_use_tree(remote.size, hf_bytes(hf_block(sent, 0))))
            hf_team_send(&remote, 0, hf_blocks_whole(sent, remote.size));
        else
            send_each(&remote, sent, NULL);
        return;
    }
    struct hf_data own = hf_block(received, 0);
    if (equal && hf_blocks_use_tree(team->size, hf_bytes(own))) {
        struct hf_data packed = hf_schedule_scratch_bytes(team->schedule, team->rank ? 0 : team->size * hf_bytes(own));
        if (team->rank == 0)
            hf_team_receive(&remote, root, packed);
        hf_schedule_fence(team->schedule);
        hf_plan_scatter(team, hf_data_part(packed, 0, hf_bytes(own)), own, 0);
    } else {
        hf_team_receive_any(&remote, root, own);
    }
}

static void scatter_within(const struct hf_team *team, const struct hf_blocks *sent, const struct hf_blocks *received,
                           int root)
{
    bool is_root = team->rank == root;
    struct hf_data own = is_root && received->buffer == MPI_IN_PLACE ? hf_block(sent, root) : hf_block(received, 0);
    if (sent->shape == HF_EQUAL_BLOCKS)
        hf_plan_scatter(team, is_root ? hf_block(sent, 0) : HF_NO_DATA, own, root);
    else if (is_root)
        send_each(team, sent, &own);
    else
        hf_team_receive_any(team, root, own);
}

int hf_scatter(struct hf_blocks *sent, struct hf_blocks *received, int root, struct hf_comm *comm, struct hf_form form)
{
    HF_TRY(hf_check_rooted(sent, "send", received, "recv", root, comm));
    struct hf_team team = hf_schedule_begin(comm, form);
    if (!comm->inter)
        scatter_within(&team, sent, received, root);
    else if (root != MPI_PROC_NULL)
        scatter_across(&team, sent, received, root);
    return hf_schedule_finish(team.schedule);
}
