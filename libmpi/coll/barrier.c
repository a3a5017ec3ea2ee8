#include "libmpi/coll/coll.h"
#include "libmpi/coll/tree.h"

/* Sends empty messages up a tree, so that rank 0 learns that all ranks have entered the barrier. */
static void fan_in(const struct hf_team *team)
{
    struct hf_tree tree;
    hf_tree_make(&tree, team, 0);
    for (int i = 0; i < tree.child_count; i++)
        hf_team_receive(team, tree.children[i], HF_NO_DATA);
    hf_schedule_fence(team->schedule);
    if (team->rank)
        hf_team_send(team, tree.parent, HF_NO_DATA);
}

/* The dissemination barrier: ceil(log p) rounds. */
static void disseminate(const struct hf_team *team)
{
    for (int64_t distance = 1; distance < team->size; distance *= 2) {
        hf_team_send(team, hf_team_after(team, (int)distance), HF_NO_DATA);
        hf_team_receive(team, hf_team_before(team, (int)distance), HF_NO_DATA);
        hf_schedule_fence(team->schedule);
    }
}

void hf_plan_barrier(const struct hf_team *team)
{
    struct hf_tiers tiers;
    if (hf_tiers_of(team, 0, HF_ANY_ORDER, &tiers)) {
        fan_in(&tiers.node);
        if (tiers.leads)
            disseminate(&tiers.leaders);
        hf_plan_bcast(&tiers.node, HF_NO_DATA, 0);
    } else if (hf_team_is_oversubscribed(team)) {
        fan_in(team);
        hf_plan_bcast(team, HF_NO_DATA, 0);
    } else {
        disseminate(team);
    }
}

void hf_plan_swap_with_remote(const struct hf_team *team, struct hf_data sent, struct hf_data received)
{
    if (team->rank)
        return;
    struct hf_team remote = hf_schedule_peers(team->schedule);
    hf_team_receive(&remote, 0, received);
    hf_team_send(&remote, 0, sent);
    hf_schedule_fence(team->schedule);
}

int hf_barrier(struct hf_comm *comm, struct hf_form form)
{
    struct hf_team team = hf_schedule_begin(comm, form);
    static const struct hf_call call = {.collective = HF_CALL_BARRIER};
    if (hf_schedule_reuse(team.schedule, &call))
        return hf_schedule_finish(team.schedule);
    if (HF_UNLIKELY(comm->inter)) {
        fan_in(&team);
        hf_plan_swap_with_remote(&team, HF_NO_DATA, HF_NO_DATA);
        hf_plan_bcast(&team, HF_NO_DATA, 0);
    } else {
        hf_plan_barrier(&team);
    }
    return hf_schedule_finish(team.schedule);
}
