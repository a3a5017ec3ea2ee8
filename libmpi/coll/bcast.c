#include "libmpi/coll/coll.h"

/* A binomial tree: ceil(log p) rounds. */
void hf_plan_bcast(const struct hf_team *team, struct hf_data data, int root)
{
    int place = (team->rank - root + team->size) % team->size, bit = 1;
    while (bit < team->size && !(place & bit))
        bit *= 2;
    if (place) {
        hf_team_receive(team, (place - bit + root) % team->size, data);
        hf_schedule_fence(team->schedule);
    }
    while (bit /= 2)
        if (place + bit < team->size)
            hf_team_send(team, (place + bit + root) % team->size, data);
    hf_schedule_fence(team->schedule);
}

int hf_bcast(void *buffer, MPI_Count count, struct hf_datatype *type, int root, struct hf_comm *comm,
             struct hf_form form)
{
    struct hf_team team = hf_schedule_begin(comm, form);
    hf_plan_bcast(&team, HF_DATA(buffer, count, type), root);
    return hf_schedule_finish(team.schedule);
}
