#include "libmpi/process/job_request.h"

#include <stdlib.h>

#include "libmpi/client/connected.h"
#include "libmpi/progress/progress.h"

static struct hf_map answers;

static void on_answer(const Hf__Notice *notice)
{
    hf_map_put(&answers, notice->answer->job_request, hf_message_copy(notice->answer));
}

HF_AT_LOAD static void subscribe(void)
{
    hf_daemon_subscribe(HF__NOTICE__BODY_ANSWER, on_answer);
}

void hf_job_request_make(Hf__JobRequest *job_request, const struct hf_group *group)
{
    struct hf_runs runs = {0};
    if (group)
        hf_group_add_runs(group, &runs);
    else
        hf_runs_add(&runs, hf_state.proc, 1);
    Hf__JobRequest whole = *job_request;
    whole.proc = hf_state.proc;
    whole.group = runs.values;
    whole.n_group = runs.count;
    hf_daemon_send(HF_RANK_REQUEST(JOB_REQUEST, .job_request = &whole));
    free(runs.values);
}

int hf_job_request_check_group(const struct hf_group *group)
{
    for (int rank = 0; hf_state.job_number && rank < group->size; rank++)
        if (hf_is_foreign(hf_group_proc(group, rank)))
            return hf_fail(MPI_ERR_UNSUPPORTED_OPERATION, "the group has processes of more than one job");
    return MPI_SUCCESS;
}

/* The id is odd, so that it cannot equal a context, which other requests use as their id. */
uint64_t hf_job_request_next_id(struct hf_comm *comm)
{
    return (comm->context * 0x9e3779b97f4a7c15u + comm->job_requests_made++ * 0xd1342543de82ef96u + hf_state.job * 2) |
           1;
}

void hf_job_request_give_up(struct hf_comm *comm, uint64_t id, int error, uint32_t count)
{
    hf_comm_explain(comm, error);
    const char *detail = *hf_error_detail() ? hf_error_detail() : hf_error_class_text(error);
    Hf__Answer *answer =
        HF_MESSAGE(Answer, answer, .error_class = (uint32_t)error, .count = count, .refusal = (char *)detail);
    hf_job_request_make(HF_JOB_REQUEST(GIVE_UP, .id = id, .give_up = answer), comm->group);
}

void hf_job_request_follow(struct hf_comm *comm, int root, uint64_t id, int error)
{
    /* Past the barrier, the root is in the call too, and will make a request unless it dies. */
    if (!error) {
        const struct hf_peer *leader = hf_comm_peer(comm, root);
        hf_progress_expect_daemon(true);
        HF_WAIT_UNTIL(hf_job_request_is_answered(id) || hf_peer_is_dead(leader), NULL);
        hf_progress_expect_daemon(false);
    }
    if (!hf_job_request_is_answered(id))
        hf_job_request_give_up(comm, id, error ? error : MPIX_ERR_PROC_FAILED, 0);
}

bool hf_job_request_is_answered(uint64_t id)
{
    return hf_map_get(&answers, id);
}

Hf__Answer *hf_job_request_await(uint64_t id)
{
    hf_progress_expect_daemon(true);
    HF_WAIT_UNTIL(hf_job_request_is_answered(id), NULL);
    hf_progress_expect_daemon(false);
    return hf_map_remove(&answers, id);
}

void hf_job_request_await_all_daemons(void)
{
    uint64_t id = hf_context_propose();
    hf_job_request_make(HF_JOB_REQUEST(GIVE_UP, .id = id, .give_up = HF_MESSAGE(Answer, answer, )), NULL);
    hf_message_free(hf_job_request_await(id));
}

int hf_answer_error(const Hf__Answer *answer, int refused)
{
    if (!*answer->refusal)
        return MPI_SUCCESS;
    return hf_fail(answer->error_class ? (int)answer->error_class : refused, "%s", answer->refusal);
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
