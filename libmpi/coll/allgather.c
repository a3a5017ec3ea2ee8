#include <stdlib.h>

#include "libmpi/coll/coll.h"
#include "libmpi/coll/layout.h"
#include "libmpi/coll/slices.h"

/* A hierarchical allgather: each node's leader rank gathers the node's blocks, the leaders allgather them, and each
 * broadcasts the result on its node. A byte thus crosses the network once per node instead of once per rank. */
static void allgather_in_tiers(const struct hf_team *team, const struct hf_tiers *tiers, const struct hf_slices *slices)
{
    if (tiers->leads) {
        for (int i = 1; i < tiers->node.size; i++)
            hf_team_receive_any(&tiers->node, i, hf_slice(slices, team->rank + i));
        hf_schedule_fence(team->schedule);
        MPI_Count *starts = hf_reallocate(NULL, (size_t)tiers->leaders.size + 1, sizeof *starts);
        for (int node = 0; node <= tiers->leaders.size; node++)
            starts[node] = hf_slice_start(slices, tiers->first_ranks[node]);
        hf_plan_allgather_slices(&tiers->leaders,
                                 &(struct hf_slices){.buffer = slices->buffer, .type = slices->type, .starts = starts});
        free(starts);
    } else {
        hf_team_send_any(&tiers->node, 0, hf_slice(slices, team->rank));
        hf_schedule_fence(team->schedule);
    }
    hf_plan_bcast(&tiers->node, hf_slices_between(slices, 0, team->size), 0);
}

static void choose_algorithm(const struct hf_team *team, struct hf_data own, const struct hf_slices *slices)
{
    struct hf_tiers tiers;
    if (hf_tiers_of(team, 0, HF_RANK_ORDER, &tiers)) {
        hf_schedule_copy_unless_there(team->schedule, own, hf_slice(slices, team->rank));
        allgather_in_tiers(team, &tiers, slices);
    } else {
        hf_plan_share_own(team, own, slices);
    }
}

static void allgather_equal(const struct hf_team *team, struct hf_data own, struct hf_data blocks)
{
    choose_algorithm(team, own,
                     &(struct hf_slices){.buffer = blocks.buffer, .type = blocks.type, .each = blocks.count});
}

void hf_plan_allgather(const struct hf_team *team, struct hf_data blocks)
{
    allgather_equal(team, hf_data_part(blocks, team->rank * blocks.count, blocks.count), blocks);
}

/* Sets `slices` to describe an allgatherv's blocks as consecutive pieces of one buffer. That buffer is the receive
 * buffer if its blocks are contiguous and in rank order, and otherwise scratch memory. The messages are the same either
 * way, so ranks need not agree. Returns true for scratch memory, from which the caller must copy the blocks out. */
static bool line_up(struct hf_schedule *schedule, const struct hf_blocks *blocks, int count, MPI_Count *starts,
                    struct hf_slices *slices)
{
    *slices = (struct hf_slices){.type = blocks->type, .starts = starts};
    bool packed = false;
    starts[0] = 0;
    for (int i = 0; i < count; i++) {
        struct hf_data block = hf_block(blocks, i);
        starts[i + 1] = starts[i] + block.count;
        if (!starts[i])
            slices->buffer = block.buffer;
        packed |= block.count && block.buffer != hf_slice(slices, i).buffer;
    }
    if (packed) {
        for (int i = 0; i <= count; i++)
            starts[i] *= blocks->type->size;
        slices->type = HF_TYPE(MPI_BYTE);
        slices->buffer = hf_schedule_scratch(schedule, starts[count], slices->type);
    }
    return packed;
}

/* MPI_Allgatherv on an intercommunicator. Only the receiving group knows the blocks' lengths, so its rank 0 receives
 * every block from the remote group, and then broadcasts them. */
static void allgatherv_across(const struct hf_team *team, struct hf_data own, const struct hf_slices *slices)
{
    struct hf_team remote = hf_schedule_peers(team->schedule);
    for (int rank = 0; team->rank == 0 && rank < remote.size; rank++)
        hf_team_receive_any(&remote, rank, hf_slice(slices, rank));
    hf_team_send_any(&remote, 0, own);
    hf_schedule_fence(team->schedule);
    hf_plan_bcast(team, hf_slices_between(slices, 0, remote.size), 0);
}

static void allgather_varied(const struct hf_team *team, struct hf_data own, const struct hf_blocks *received,
                             const struct hf_comm *comm)
{
    MPI_Count *starts = hf_reallocate(NULL, (size_t)comm->peer_count + 1, sizeof *starts);
    struct hf_slices slices;
    bool packed = line_up(team->schedule, received, comm->peer_count, starts, &slices);
    if (comm->inter)
        allgatherv_across(team, own, &slices);
    else
        choose_algorithm(team, own, &slices);
    for (int rank = 0; packed && rank < comm->peer_count; rank++)
        hf_schedule_copy(team->schedule, hf_slice(&slices, rank), hf_block(received, rank));
    free(starts);
}

static void allgather_across(const struct hf_team *team, struct hf_data own, struct hf_data result)
{
    struct hf_data packed = hf_schedule_scratch_bytes(team->schedule, team->rank ? 0 : team->size * hf_bytes(own));
    hf_plan_gather(team, own, hf_data_part(packed, 0, hf_bytes(own)), 0);
    hf_plan_swap_with_remote(team, packed, result);
    hf_plan_bcast(team, result, 0);
}

int hf_allgather(struct hf_blocks *sent, struct hf_blocks *received, struct hf_comm *comm, struct hf_form form)
{
    bool in_place = hf_is_in_place(sent->buffer, comm);
    if (!in_place)
        HF_TRY(hf_blocks_check(sent, "send", 1));
    HF_TRY(hf_blocks_check(received, "recv", comm->peer_count));
    struct hf_data own = in_place ? hf_block(received, comm->rank) : hf_block(sent, 0);
    if (!in_place && !comm->inter)
        HF_TRY(hf_check_apart(own, hf_block(received, comm->rank)));
    struct hf_team team = hf_schedule_begin(comm, form);
    if (hf_blocks_reuse(team.schedule, HF_CALL_ALLGATHER, sent, received))
        return hf_schedule_finish(team.schedule);
    if (received->shape != HF_EQUAL_BLOCKS) {
        allgather_varied(&team, own, received, comm);
    } else if (comm->inter) {
        allgather_across(&team, own, hf_blocks_whole(received, comm->peer_count));
    } else {
        allgather_equal(&team, own, hf_block(received, 0));
    }
    return hf_schedule_finish(team.schedule);
}
