/* A spawn has the same result at every surviving rank. The ranks enter a barrier, and the root then asks the
 * coordinator to start the processes. A rank whose barrier failed, or that sees the root die, asks it to fail the spawn
 * instead. All these requests have the same id, so the coordinator accepts only one, and all ranks get that answer. */
#include <stdlib.h>

#include "libmpi/client/daemon.h"
#include "libmpi/coll/coll.h"
#include "libmpi/comm/comm.h"
#include "libmpi/message/protocol.h"
#include "libmpi/process/job_request.h"
#include "libmpi/process/process.h"
#include "libmpi/process/program.h"
#include "libmpi/progress/progress.h"
#include "proto/base/crash_point.h"

struct programs {
    int count;
    char *const *commands;
    char **const *argvs;
    const int *sizes;
    const MPI_Info *infos;
};

static struct hf_comm *parent_comm;

static int describe(const struct programs *programs, struct hf_program_list *list, uint32_t *total)
{
    if (programs->count < 1)
        return hf_bad_value(MPI_ERR_ARG, "count", programs->count, "at least 1");
    if (!programs->commands || !programs->sizes || !programs->infos)
        return hf_null_argument(MPI_ERR_ARG, "an array of commands, maxprocs or info");
    int64_t sum = 0;
    for (int i = 0; i < programs->count; i++) {
        HF_TRY(hf_program_list_add(list, programs->commands[i], programs->argvs ? programs->argvs[i] : NULL,
                                   programs->sizes[i], programs->infos[i]));
        sum += programs->sizes[i];
    }
    if (sum < 1 || sum > HF_PROC_LIMIT)
        return hf_fail(MPI_ERR_ARG, "a spawn starts from 1 to %d processes, not %lld", HF_PROC_LIMIT, (long long)sum);
    *total = (uint32_t)sum;
    return MPI_SUCCESS;
}

static void lead(const struct programs *programs, struct hf_comm *comm, uint64_t id)
{
    struct hf_program_list list = {0};
    uint64_t context = hf_context_propose();
    uint32_t total = 0;
    int error = hf_barrier(comm, HF_BLOCKING);
    if (!error)
        error = describe(programs, &list, &total);
    if (!error)
        error = hf_job_request_spawn(id, hf_group_runs(comm->group), list.programs, list.count, context);
    if (error)
        hf_job_request_give_up(comm, id, error, total);
    hf_program_list_free(&list);
}

static int spawn(const struct programs *programs, int root, struct hf_comm *comm, struct hf_comm **children,
                 int errors[])
{
    HF_TRY(hf_job_request_check_group(comm->group));
    uint64_t id = hf_job_request_next_id(comm);
    if (comm->rank == root)
        lead(programs, comm, id);
    else
        hf_job_request_follow(comm, root, id, hf_barrier(comm, HF_BLOCKING));
    HF_CRASH_POINT("spawn.awaiting_answer");
    struct hf_answer *answer = hf_job_request_await(id);
    int error = hf_answer_error(answer, MPI_ERR_SPAWN);
    for (uint32_t i = 0; errors != MPI_ERRCODES_IGNORE && i < answer->count; i++)
        errors[i] = error;
    if (!error) {
        *children =
            hf_comm_new(comm, hf_retain(comm->group), hf_group_of_range(answer->first_proc, (int)answer->count));
        hf_comm_open(*children, answer->context);
    }
    free(answer);
    return error;
}

int hf_comm_spawn(const char *command, char *argv[], int count, MPI_Info info, int root, struct hf_comm *comm,
                  struct hf_comm **children, int errors[])
{
    return spawn(&(struct programs){1, (char *const *)&command, &argv, &count, &info}, root, comm, children, errors);
}

int hf_comm_spawn_multiple(int program_count, char *commands[], char **argvs[], const int counts[],
                           const MPI_Info infos[], int root, struct hf_comm *comm, struct hf_comm **children,
                           int errors[])
{
    return spawn(&(struct programs){program_count, commands, argvs, counts, infos}, root, comm, children, errors);
}

static void forget_parent(HF_UNUSED struct hf_comm_part *part)
{
    parent_comm = NULL;
}

int hf_comm_get_parent(struct hf_comm **parent)
{
    static struct hf_comm_part mark = {forget_parent};
    static bool made;
    const struct hf_welcome *welcome = hf_state.welcome;
    if (!made && welcome->origin.kind == HF_STARTED_BY_SPAWN) {
        parent_comm = hf_comm_new(NULL, hf_group_of_range(welcome->world_first, (int)welcome->world_size),
                                  hf_group_of_runs(welcome->origin.group));
        hf_errhandler_set(&parent_comm->object, hf_initial_errhandler(NULL));
        strcpy(parent_comm->name, "MPI_COMM_PARENT");
        parent_comm->parts[HF_PART_PARENT] = &mark;
        hf_comm_open(parent_comm, welcome->origin.context);
    }
    made = true;
    *parent = parent_comm;
    return MPI_SUCCESS;
}

/* Whether `comm` has no pending sends or receives. Also true if a rank of `comm` has died, since the pending ones may
 * then never complete. */
static bool has_settled(struct hf_comm *comm)
{
    hf_comm_update_failed(comm);
    if (comm->failed_count)
        return true;
    HF_LIST_EACH (transfer, &hf_in_flight, struct hf_transfer, in_flight)
        if (transfer->inbox == comm->p2p)
            return false;
    return hf_list_empty(&comm->p2p->receives.order);
}

struct elder_search {
    const struct hf_comm *leaving;
    bool found;
};

static bool has_elder(const struct hf_group *group)
{
    for (int rank = 0; rank < group->size; rank++)
        if (hf_group_proc(group, rank) < hf_state.welcome->world_first)
            return true;
    return false;
}

static void find_elder(const struct hf_comm *comm, void *argument)
{
    struct elder_search *search = argument;
    search->found = search->found || (comm != search->leaving && (has_elder(comm->group) || has_elder(comm->peers)));
}

/* Whether this process was started after the job began, and `leaving` is its last communicator that includes a process
 * older than its own MPI_COMM_WORLD, such as a parent. */
static bool is_last_tie(const struct hf_comm *leaving)
{
    struct elder_search search = {.leaving = leaving};
    if (hf_state.welcome->origin.kind == HF_STARTED_WITH_JOB ||
        !(has_elder(leaving->group) || has_elder(leaving->peers)))
        return false;
    hf_comms_visit(find_elder, &search);
    return !search.found;
}

int hf_comm_disconnect(struct hf_comm **comm)
{
    struct hf_comm *leaving = *comm;
    if (leaving->object.predefined)
        return hf_fail(MPI_ERR_COMM, "comm is predefined, and cannot be disconnected");
    HF_WAIT_UNTIL(has_settled(leaving), NULL);
    /* Tell the daemon that this process has disconnected from its parents. Do so before the barrier: once the parents
     * have left the barrier this process may be killed, and the daemon must already know. */
    if (is_last_tie(leaving))
        hf_daemon_report_disconnected();
    /* Ignore the barrier's error: as in MPI_Comm_free, a dead rank does not fail the call. */
    if (hf_barrier(leaving, HF_BLOCKING))
        hf_error_forget();
    bool is_parent = leaving == parent_comm;
    HF_TRY(hf_comm_free(comm));
    if (is_parent)
        parent_comm = NULL;
    return MPI_SUCCESS;
}
