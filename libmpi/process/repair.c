/* Repair is a loop that survivors and replacements run together: shrink, and if the shrink dropped any ranks, have them
 * replaced and start again with the replacements at the old ranks. The loop ends with a shrink that drops no rank, so
 * all the processes return the same communicator. */
#include <stdlib.h>

#include "libmpi/base/statistics.h"
#include "libmpi/core/errhandler.h"
#include "libmpi/ft/ft.h"
#include "libmpi/ft/settled.h"
#include "libmpi/process/job_request.h"
#include "libmpi/process/process.h"
#include "proto/base/crash_point.h"

/* Makes a communicator of `group`, with each dead process replaced at its rank. `gone` lists the dead in rank order,
 * and their replacements have consecutive process ids that start at `first`. */
static struct hf_comm *with_replacements(const struct hf_comm *parent, const struct hf_group *group,
                                         const uint32_t *gone, size_t gone_count, uint32_t first, uint64_t context)
{
    uint32_t *procs = hf_reallocate(NULL, (size_t)group->size, sizeof *procs), replaced = 0;
    for (int rank = 0; rank < group->size; rank++) {
        procs[rank] = hf_group_proc(group, rank);
        if (replaced < gone_count && procs[rank] == gone[replaced])
            procs[rank] = first + replaced++;
    }
    struct hf_comm *comm = hf_comm_new(parent, hf_group_of_procs(procs, group->size), NULL);
    hf_comm_open(comm, context);
    /* No message may use the context yet, since another rank may still have to close it for the shrunk communicator. */
    hf_comm_never_settle(comm);
    free(procs);
    return comm;
}

/* Asks the daemons to replace the dead ranks of `comm`. On entry `*next` is the shrunk communicator. It is released,
 * and `*next` becomes a communicator of the survivors and the replacements. */
static int replace_missing(const struct hf_comm *comm, struct hf_comm **next)
{
    uint32_t *gone = NULL;
    size_t gone_count = 0;
    hf_recovery_begin();
    for (int rank = 0; rank < comm->size; rank++)
        if (hf_group_rank_of((*next)->group, hf_group_proc(comm->group, rank)) == MPI_UNDEFINED)
            *HF_APPEND(gone, gone_count) = hf_group_proc(comm->group, rank);
    uint64_t context = (*next)->context;
    hf_release(*next);
    *next = NULL;
    HF_CRASH_POINT("repair.shrunk");
    hf_job_request_repair(context, hf_group_runs(comm->group), gone, gone_count);
    struct hf_answer *answer = hf_job_request_await(context);
    HF_CRASH_POINT("repair.answered");
    int error = hf_answer_error(answer, MPI_ERR_SPAWN);
    if (!error)
        *next = with_replacements(comm, comm->group, gone, gone_count, answer->first_proc, context);
    free(answer);
    free(gone);
    return error;
}

int hf_comm_repair(struct hf_comm *comm, struct hf_comm **repaired)
{
    HF_TRY(hf_job_request_check_group(comm->group));
    hf_retain(comm);
    for (;;) {
        MPI_Comm shrunk = MPI_COMM_NULL;
        int error = hf_comm_shrink(comm, &shrunk, NULL);
        struct hf_comm *next = hf_object_from(shrunk, HF_KIND_COMM);
        bool whole = !error && next->size == comm->size;
        if (!error && !whole)
            error = replace_missing(comm, &next);
        hf_release(comm);
        if (error || whole) {
            *repaired = next;
            return error;
        }
        comm = next;
    }
}

int hf_comm_rejoin(struct hf_comm **repaired)
{
    static bool rejoined;
    const struct hf_origin *origin = &hf_state.welcome->origin;
    *repaired = NULL;
    if (rejoined || origin->kind != HF_STARTED_BY_REPAIR)
        return MPI_SUCCESS;
    rejoined = true;
    HF_CRASH_POINT("repair.rejoining");
    struct hf_group *group = hf_group_of_runs(origin->group);
    struct hf_comm *comm = with_replacements(HF_COMM_WORLD, group, origin->replaced, origin->replaced_count,
                                             origin->first_proc, origin->context);
    if (!HF_COMM_WORLD)
        hf_errhandler_set(&comm->object, hf_initial_errhandler(NULL));
    int error = hf_comm_repair(comm, repaired);
    hf_release(comm);
    hf_release(group);
    return error;
}
