/* Communicator constructors that are collective only over the processes of the new communicator. */
#include <stdlib.h>

#include "libmpi/client/connected.h"
#include "libmpi/comm/construct.h"
#include "libmpi/comm/meeting.h"

/* One group of a new intercommunicator, as its local leader describes it to the remote leader. */
struct side {
    struct hf_draft draft;
    uint32_t procs[];
};

static size_t size_of_side(int count)
{
    return sizeof(struct side) + (size_t)count * sizeof(uint32_t);
}

static int explain(int error)
{
    if (!error || *hf_error_detail())
        return error;
    return hf_fail(error, "%s",
                   error == MPIX_ERR_PROC_FAILED ? "a member of the new communicator is dead"
                   : error == MPIX_ERR_REVOKED   ? "a communicator that the call uses is revoked"
                                                 : "a leader's argument is wrong");
}

static int make_intracomm(struct hf_meeting meeting, const struct hf_comm *parent, struct hf_group *group,
                          struct hf_comm **made)
{
    struct hf_draft draft = {.context = hf_context_propose()};
    hf_meeting_combine(meeting, group, &draft);
    HF_TRY(explain(draft.error));
    *made = hf_comm_new(parent, hf_retain(group), NULL);
    hf_comm_open(*made, draft.context);
    return MPI_SUCCESS;
}

int hf_comm_create_group(struct hf_comm *comm, struct hf_group *group, int tag, struct hf_comm **part)
{
    HF_TRY(hf_check_subgroup(comm, group));
    if (group->rank == MPI_UNDEFINED)
        return MPI_SUCCESS;
    return make_intracomm((struct hf_meeting){comm->collective, HF_MEET_AS_GROUP, tag}, comm, group, part);
}

/* Exchanges proposed context ids, errors and lists of processes with the remote leader, `other`. Returns a description
 * of the remote group, which includes the context id that both groups will use. */
static struct side *trade_sides(struct hf_meeting meeting, uint32_t other, struct hf_group *group,
                                struct hf_draft draft)
{
    struct hf_draft heard = {0};
    draft.remote_size = group->size;
    int error = hf_meeting_swap(meeting, other, &draft, sizeof draft, other, &heard, sizeof heard);
    if (error || draft.error || heard.error)
        return hf_duplicate(&(struct hf_draft){.error = HF_MAX(error, HF_MAX(draft.error, heard.error))}, sizeof draft);
    uint32_t *ours = hf_reallocate(NULL, (size_t)group->size, sizeof *ours);
    for (int rank = 0; rank < group->size; rank++)
        ours[rank] = hf_proc_export(hf_group_proc(group, rank));
    struct side *theirs = hf_allocate(size_of_side(heard.remote_size));
    theirs->draft =
        (struct hf_draft){.context = HF_MAX(draft.context, heard.context), .remote_size = heard.remote_size};
    theirs->draft.error = hf_meeting_swap(meeting, other, ours, (size_t)group->size * sizeof *ours, other,
                                          theirs->procs, (size_t)heard.remote_size * sizeof *ours);
    free(ours);
    return theirs;
}

static int make_intercomm(const struct hf_comm *parent, struct hf_group *local, struct side *side,
                          struct hf_comm **made)
{
    HF_TRY(explain(side->draft.error));
    for (int rank = 0; rank < side->draft.remote_size; rank++)
        if (hf_group_rank_of(local, side->procs[rank] = hf_proc_import(side->procs[rank])) != MPI_UNDEFINED)
            return hf_fail(MPI_ERR_COMM, "rank %d of the remote group is in the local group too", rank);
    *made = hf_comm_new(parent, hf_retain(local), hf_group_of_procs(side->procs, side->draft.remote_size));
    hf_comm_open(*made, side->draft.context);
    return MPI_SUCCESS;
}

static struct side *lead_over_bridge(struct hf_comm *local, MPI_Comm handle, int remote_leader, int tag,
                                     struct hf_draft draft)
{
    struct hf_comm *bridge = hf_object_from(handle, HF_KIND_COMM);
    if (!bridge)
        draft.error = hf_bad_handle(MPI_ERR_COMM, "peer_comm", handle == MPI_COMM_NULL ? "MPI_COMM_NULL" : NULL);
    else if ((unsigned)remote_leader >= (unsigned)bridge->peer_count)
        draft.error = hf_bad_value(MPI_ERR_RANK, "remote_leader", remote_leader, "a rank of peer_comm");
    else if (hf_group_rank_of(local->group, hf_group_proc(bridge->peers, remote_leader)) != MPI_UNDEFINED)
        draft.error = hf_bad_value(MPI_ERR_RANK, "remote_leader", remote_leader, "outside the local group");
    else if (tag < 0)
        draft.error = hf_bad_value(MPI_ERR_TAG, "tag", tag, "at least 0");
    else
        return trade_sides((struct hf_meeting){bridge->collective, HF_MEET_AS_LEADERS, tag},
                           hf_group_proc(bridge->peers, remote_leader), local->group, draft);
    return hf_duplicate(&draft, sizeof draft);
}

static int broadcast_bytes(struct hf_comm *comm, int root, void *bytes, size_t size)
{
    struct hf_team team = hf_construction_begin(comm, HF_BLOCKING);
    hf_plan_bcast(&team, HF_BYTES(bytes, (MPI_Count)size), root);
    return hf_schedule_finish(team.schedule);
}

int hf_intercomm_create(struct hf_comm *local, int local_leader, MPI_Comm bridge, int remote_leader, int tag,
                        struct hf_comm **made)
{
    uint64_t contexts[2] = {hf_context_propose()};
    int error = hf_settle_context(local, contexts, HF_BLOCKING);
    /* The local leader contacts the remote leader even after an error, or the remote leader would wait for ever. */
    struct hf_draft draft = {.context = contexts[0], .error = error};
    struct side *side = local->rank == local_leader ? lead_over_bridge(local, bridge, remote_leader, tag, draft)
                                                    : hf_duplicate(&draft, sizeof draft);
    if (!error)
        error = broadcast_bytes(local, local_leader, &side->draft, sizeof side->draft);
    if (!error && !side->draft.error) {
        side = hf_reallocate(side, size_of_side(side->draft.remote_size), 1);
        error = broadcast_bytes(local, local_leader, side->procs, (size_t)side->draft.remote_size * sizeof(uint32_t));
    }
    *made = NULL;
    if (!error)
        error = make_intercomm(local, local->group, side, made);
    free(side);
    return error;
}

static int check_parentless(const struct hf_group *group, const char *tag, const struct hf_errhandler *errhandler)
{
    if (!hf_errhandler_serves(errhandler, HF_KIND_COMM))
        return hf_fail(MPI_ERR_ERRHANDLER, "errhandler was not made for communicators");
    if (strnlen(tag, MPI_MAX_STRINGTAG_LEN + 1) > MPI_MAX_STRINGTAG_LEN)
        return hf_fail(MPI_ERR_ARG, "stringtag is longer than %d characters", MPI_MAX_STRINGTAG_LEN);
    if (group->size && group->rank == MPI_UNDEFINED)
        return hf_fail(MPI_ERR_GROUP, "the calling process is not in the group");
    return MPI_SUCCESS;
}

static int equip(struct hf_comm *made, const struct hf_info *info, struct hf_errhandler *errhandler)
{
    HF_TRY(hf_errhandler_set(&made->object, errhandler));
    return hf_comm_set_info(made, info);
}

int hf_comm_create_from_group(struct hf_group *group, const char *tag, const struct hf_info *info,
                              struct hf_errhandler *errhandler, struct hf_comm **made)
{
    HF_TRY(check_parentless(group, tag, errhandler));
    if (!group->size)
        return MPI_SUCCESS;
    HF_TRY(make_intracomm(hf_meeting_named(tag, HF_MEET_AS_GROUP), NULL, group, made));
    return equip(*made, info, errhandler);
}

static struct side *lead_between_groups(struct hf_group *local, MPI_Group handle, int remote_leader, const char *tag,
                                        struct hf_draft draft)
{
    struct hf_group *remote = hf_object_from(handle, HF_KIND_GROUP);
    if (!remote)
        draft.error = hf_bad_handle(MPI_ERR_GROUP, "remote_group", handle == MPI_GROUP_NULL ? "MPI_GROUP_NULL" : NULL);
    else if ((unsigned)remote_leader >= (unsigned)remote->size)
        draft.error = hf_bad_value(MPI_ERR_RANK, "remote_leader", remote_leader, "a rank of remote_group");
    else if (hf_group_overlap(remote, local))
        draft.error = hf_fail(MPI_ERR_GROUP, "local_group and remote_group overlap");
    else
        return trade_sides(hf_meeting_named(tag, HF_MEET_AS_LEADERS), hf_group_proc(remote, remote_leader), local,
                           draft);
    return hf_duplicate(&draft, sizeof draft);
}

int hf_intercomm_create_from_groups(struct hf_group *local, int local_leader, MPI_Group remote, int remote_leader,
                                    const char *tag, const struct hf_info *info, struct hf_errhandler *errhandler,
                                    struct hf_comm **made)
{
    HF_TRY(check_parentless(local, tag, errhandler));
    if (!local->size || remote == MPI_GROUP_EMPTY)
        return MPI_SUCCESS;
    if ((unsigned)local_leader >= (unsigned)local->size)
        return hf_bad_value(MPI_ERR_RANK, "local_leader", local_leader, "a rank of local_group");
    struct hf_meeting meeting = hf_meeting_named(tag, HF_MEET_AS_GROUP);
    struct hf_draft draft = {.context = hf_context_propose()};
    hf_meeting_combine(meeting, local, &draft);
    struct side *side = local->rank == local_leader ? lead_between_groups(local, remote, remote_leader, tag, draft)
                                                    : hf_duplicate(&draft, sizeof draft);
    hf_meeting_broadcast(meeting, local, local_leader, &side->draft, sizeof side->draft);
    /* After an error the remote group's size is unknown, so make no room for its list of processes. No list will
     * arrive: this rank's parent in the broadcast tree is dead, or has the error too and sends only the `draft`
     * header. */
    size_t size = size_of_side(side->draft.error ? 0 : side->draft.remote_size);
    side = hf_reallocate(side, size, 1);
    hf_meeting_broadcast(meeting, local, local_leader, &side->draft, size);
    int error = make_intercomm(NULL, local, side, made);
    free(side);
    return error ? error : equip(*made, info, errhandler);
}
