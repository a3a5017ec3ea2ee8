#include "libmpi/process/job_request.h"

#include <stdlib.h>

#include "libmpi/client/connected.h"
#include "libmpi/progress/progress.h"

int hf_job_request_check_group(const struct hf_group *group)
{
    for (int rank = 0; hf_state.job_number && rank < group->size; rank++)
        if (hf_is_foreign(hf_group_proc(group, rank)))
            return hf_fail(MPI_ERR_UNSUPPORTED_OPERATION, "the group has processes of more than one job");
    return MPI_SUCCESS;
}

/* The id is a hash that every rank of `comm` computes alike. It is made odd so that it cannot equal the id of any other
 * kind of job request: those use context ids, which are even. */
uint64_t hf_job_request_next_id(struct hf_comm *comm)
{
    return (comm->context * 0x9e3779b97f4a7c15u + comm->job_requests_made++ * 0xd1342543de82ef96u) | 1;
}

void hf_job_request_give_up(struct hf_comm *comm, uint64_t id, int error, uint32_t count)
{
    hf_comm_explain(comm, error);
    const char *detail = *hf_error_detail() ? hf_error_detail() : hf_error_class_text(error);
    hf_job_request_abort(id, hf_group_runs(comm->group), error, detail, count);
}

void hf_job_request_follow(struct hf_comm *comm, int root, uint64_t id, int error)
{
    /* With no `error`, the barrier that the caller ran has shown that the root is in this collective call too. The root
     * will make the job request unless it dies, so wait for the coordinator's answer or the root's death. */
    if (!error) {
        const struct hf_peer *leader = hf_comm_peer(comm, root);
        hf_progress_expect_daemon(true);
        hf_state.unsaveable_calls++;
        HF_WAIT_UNTIL(hf_job_request_is_answered(id) || hf_peer_is_dead(leader), NULL);
        hf_state.unsaveable_calls--;
        hf_progress_expect_daemon(false);
    }
    if (!hf_job_request_is_answered(id))
        hf_job_request_give_up(comm, id, error ? error : MPIX_ERR_PROC_FAILED, 0);
}

void hf_job_request_await_all_daemons(void)
{
    uint64_t id = hf_context_propose();
    hf_job_request_sync(id);
    free(hf_job_request_await(id));
}

struct hf_group *hf_group_of_runs(struct hf_runs runs)
{
    uint32_t *procs = NULL;
    size_t count = 0;
    for (size_t i = 0; i + 1 < runs.count; i += 2)
        for (uint32_t k = 0; k < runs.values[i + 1]; k++)
            *HF_APPEND(procs, count) = hf_proc_import(runs.values[i] + k);
    struct hf_group *group = hf_group_of_procs(procs, (int)count);
    free(procs);
    return group;
}
