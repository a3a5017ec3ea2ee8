#include "libmpi/io/team.h"

#include "libmpi/client/daemon.h"

struct hf_team hf_file_team(struct hf_comm *comm, struct hf_form form)
{
    /* If a rank is known to be dead, fail the collective at every rank now. Other ranks that know of the death may
     * never enter the collective, so waiting for them could hang. */
    hf_daemon_check();
    hf_comm_update_failed(comm);
    if (comm->failed_count)
        hf_schedules_give_up(comm);
    return hf_schedule_begin(comm, form);
}

void hf_plan_greatest(const struct hf_team *team, MPI_Count *outcomes, int count)
{
    hf_plan_allreduce(team, MPI_IN_PLACE, HF_DATA(outcomes, count, HF_TYPE(MPI_INT64_T)), HF_OP(MPI_MAX));
}

int hf_own_or_shared(int own, MPI_Count greatest)
{
    if (own || !greatest)
        return own;
    const char *text = hf_error_class_text((int)greatest);
    return hf_fail((int)greatest, "another rank of the file's group failed: %s", text ? text : "a user's error");
}

int hf_share_values(struct hf_comm *comm, MPI_Count *values, int count)
{
    int own = (int)values[0];
    struct hf_team team = hf_file_team(comm, HF_BLOCKING);
    hf_plan_greatest(&team, values, count);
    HF_TRY(hf_schedule_finish(team.schedule));
    return hf_own_or_shared(own, values[0]);
}

int hf_share_outcome(struct hf_comm *comm, int error)
{
    return hf_share_values(comm, &(MPI_Count){error}, 1);
}

int hf_share_greatest(struct hf_comm *comm, int error, MPI_Count *value)
{
    MPI_Count values[] = {error, *value};
    HF_TRY(hf_share_values(comm, values, HF_COUNT_OF(values)));
    *value = values[1];
    return MPI_SUCCESS;
}

int hf_check_same(struct hf_comm *comm, int error, const char *name, MPI_Count value)
{
    MPI_Count values[] = {error, value, ~value};
    HF_TRY(hf_share_values(comm, values, HF_COUNT_OF(values)));
    return values[1] == ~values[2] ? MPI_SUCCESS : hf_fail(MPI_ERR_NOT_SAME, "%s differs between ranks", name);
}
