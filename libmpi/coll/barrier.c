#include "libmpi/coll/coll.h"

/* Dissemination: ceil(log p) rounds. */
void hf_plan_barrier(const struct hf_team *team)
{
    for (int distance = 1; distance < team->size; distance *= 2) {
        hf_team_send(team, (team->rank + distance) % team->size, HF_NO_DATA);
        hf_team_receive(team, (team->rank - distance + team->size) % team->size, HF_NO_DATA);
        hf_schedule_fence(team->schedule);
    }
}

int hf_barrier(struct hf_comm *comm, struct hf_form form)
{
    struct hf_team team = hf_schedule_begin(comm, form);
    hf_plan_barrier(&team);
    return hf_schedule_finish(team.schedule);
}
