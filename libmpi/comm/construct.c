#include "libmpi/comm/construct.h"

struct hf_team hf_construction_begin(struct hf_comm *parent, struct hf_form form)
{
    struct hf_team team = hf_schedule_begin(parent, form);
    if (parent->uniformity >= HF_UNIFORM_CREATE)
        hf_schedule_make_uniform(team.schedule);
    return team;
}

/* Schedules a swap of data between an intercommunicator's groups: the two ranks 0 exchange it, and each broadcasts what
 * it received to its own group. */
static void plan_swap(const struct hf_team *team, struct hf_data ours, struct hf_data theirs)
{
    hf_plan_swap_with_remote(team, ours, theirs);
    hf_plan_bcast(team, theirs, 0);
}

int hf_settle_context(struct hf_comm *comm, uint64_t contexts[2], struct hf_form form)
{
    struct hf_data ours = HF_DATA(&contexts[0], 1, HF_TYPE(MPI_UINT64_T));
    struct hf_team team = hf_construction_begin(comm, form);
    hf_plan_allreduce(&team, MPI_IN_PLACE, ours, HF_OP(MPI_MAX));
    if (comm->inter && comm->peer_count) {
        plan_swap(&team, ours, HF_DATA(&contexts[1], 1, ours.type));
        hf_schedule_reduce(team.schedule, &contexts[1], ours, HF_OP(MPI_MAX));
    }
    return hf_schedule_finish(team.schedule);
}

int hf_gather_records(struct hf_comm *comm, const void *mine, size_t size, void **all)
{
    MPI_Count bytes = (MPI_Count)size, remote_count = comm->inter ? comm->peer_count : 0;
    char *records = *all = hf_reallocate(NULL, (size_t)(comm->size + remote_count), size);
    memcpy(records + comm->rank * bytes, mine, size);
    struct hf_team team = hf_construction_begin(comm, HF_BLOCKING);
    hf_plan_allgather(&team, HF_BYTES(records, bytes));
    if (remote_count)
        plan_swap(&team, HF_BYTES(records, comm->size * bytes),
                  HF_BYTES(records + comm->size * bytes, remote_count * bytes));
    return hf_schedule_finish(team.schedule);
}

int hf_check_subgroup(struct hf_comm *comm, const struct hf_group *group)
{
    if (hf_group_overlap(group, comm->group) != group->size)
        return hf_fail(MPI_ERR_GROUP, "group has a process that is not in the communicator's group");
    return MPI_SUCCESS;
}
