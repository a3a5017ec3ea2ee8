#include "libmpi/comm/construct.h"

#include "libmpi/ft/ft.h"

/* The bits of an agreement's flag that a member clears. */
enum { NONE_REVOKED = 1, NONE_FAILED = 2, NO_OTHER_ERROR = 4 };

/* The groups' first ranks trade what their groups share, and pass on what they get. */
static void plan_swap(const struct hf_team *team, const struct hf_comm *comm, struct hf_data ours,
                      struct hf_data theirs)
{
    if (team->rank == 0) {
        struct hf_team remote = hf_team_of(team->schedule, comm->peers);
        hf_schedule_fence(team->schedule);
        hf_team_send(&remote, 0, ours);
        hf_team_receive(&remote, 0, theirs);
    }
    hf_schedule_fence(team->schedule);
    hf_plan_bcast(team, theirs, 0);
}

int hf_settle_context(struct hf_comm *comm, uint64_t contexts[2], struct hf_form form)
{
    struct hf_data ours = HF_DATA(&contexts[0], 1, HF_TYPE(MPI_UINT64_T));
    struct hf_team team = hf_schedule_begin(comm, form);
    hf_plan_allreduce(&team, MPI_IN_PLACE, ours, HF_OP(MPI_MAX));
    if (comm->inter && comm->peer_count) {
        plan_swap(&team, comm, ours, HF_DATA(&contexts[1], 1, ours.type));
        hf_schedule_reduce(team.schedule, &contexts[1], ours, HF_OP(MPI_MAX));
    }
    return hf_schedule_finish(team.schedule);
}

int hf_gather_records(struct hf_comm *comm, const void *mine, size_t size, void **all)
{
    MPI_Count bytes = (MPI_Count)size, remote_count = comm->inter ? comm->peer_count : 0;
    char *records = *all = hf_reallocate(NULL, (size_t)(comm->size + remote_count), size);
    memcpy(records + comm->rank * bytes, mine, size);
    struct hf_team team = hf_schedule_begin(comm, HF_BLOCKING);
    hf_plan_allgather(&team, HF_DATA(records, bytes, HF_TYPE(MPI_BYTE)));
    if (remote_count)
        plan_swap(&team, comm, HF_DATA(records, comm->size * bytes, HF_TYPE(MPI_BYTE)),
                  HF_DATA(records + comm->size * bytes, remote_count * bytes, HF_TYPE(MPI_BYTE)));
    return hf_schedule_finish(team.schedule);
}

static int agree_on_outcome(struct hf_comm *comm, int error)
{
    int flag = ~(error == MPIX_ERR_REVOKED       ? NONE_REVOKED
                 : error == MPIX_ERR_PROC_FAILED ? NONE_FAILED
                 : error                         ? NO_OTHER_ERROR
                                                 : 0);
    /* On an intercommunicator a round yields the other side's flags, so a second one brings back this side's. */
    for (int round = 0; round <= comm->inter; round++) {
        int agreed = flag;
        if (hf_comm_agree(comm, &agreed, NULL))
            agreed &= ~NONE_FAILED;
        flag = round < comm->inter ? flag & agreed : agreed;
    }
    if (!(flag & NONE_REVOKED))
        return MPIX_ERR_REVOKED;
    if (!(flag & NONE_FAILED))
        return hf_comm_explain(comm, MPIX_ERR_PROC_FAILED);
    if (flag & NO_OTHER_ERROR)
        return MPI_SUCCESS;
    return error ? error : hf_fail(MPI_ERR_OTHER, "the call failed at another rank");
}

int hf_construction_conclude(struct hf_comm *parent, int error, struct hf_comm **made)
{
    if (parent->uniformity >= HF_UNIFORM_CREATE)
        error = agree_on_outcome(parent, error);
    if (error) {
        hf_release(*made);
        *made = NULL;
    }
    return error;
}

int hf_check_subgroup(struct hf_comm *comm, const struct hf_group *group)
{
    if (hf_group_overlap(group, comm->group) != group->size)
        return hf_fail(MPI_ERR_GROUP, "group has a process that is not in the communicator's group");
    return MPI_SUCCESS;
}
