#include "libmpi/core/communicator.h"

#include <pthread.h>
#include <stdlib.h>

#include "libmpi/base/state.h"

static struct hf_list opened = HF_LIST_INIT(opened);
static pthread_mutex_t opened_mutex = PTHREAD_MUTEX_INITIALIZER;

uint64_t hf_context_propose(void)
{
    static uint64_t proposed;
    /* Add an offset derived from the job's id, so that jobs that connect to each other do not propose the same ids. */
    uint64_t salt = hf_state.job_number ? hf_state.job * 0x9e3779b97f4a7c15u & ~((uint64_t)1 << 39) : 0;
    return salt - salt % HF_CONTEXTS_PER_COMM + hf_context_of_world(hf_state.proc) + ++proposed * HF_CONTEXTS_PER_COMM;
}

static void destroy(struct hf_object *object)
{
    struct hf_comm *comm = (struct hf_comm *)object;
    for (size_t i = 0; i < HF_PART_COUNT; i++)
        if (comm->parts[i])
            comm->parts[i]->release(comm->parts[i]);
    if (comm->p2p) {
        pthread_mutex_lock(&opened_mutex);
        hf_list_remove(&comm->opened);
        pthread_mutex_unlock(&opened_mutex);
        hf_inbox_close(comm->p2p);
        hf_inbox_close(comm->collective);
    }
    hf_release(comm->group);
    hf_release(comm->peers);
    hf_release(comm->hints);
    hf_release(comm->session);
    free(comm->failed);
    free(comm);
}

struct hf_comm *hf_comm_reserve(const struct hf_comm *parent)
{
    struct hf_comm *comm = hf_allocate(sizeof *comm);
    hf_object_init(&comm->object, HF_KIND_PENDING_COMM, destroy);
    comm->object.errhandler = parent ? hf_retain(parent->object.errhandler) : NULL;
    return comm;
}

struct hf_comm *hf_comm_new(const struct hf_comm *parent, struct hf_group *group, struct hf_group *remote)
{
    return hf_comm_fill(hf_comm_reserve(parent), parent, group, remote);
}

struct hf_comm *hf_comm_fill(struct hf_comm *comm, const struct hf_comm *parent, struct hf_group *group,
                             struct hf_group *remote)
{
    comm->object.kind = HF_KIND_COMM;
    comm->session = hf_retain(parent ? parent->session : group->session);
    comm->group = hf_group_in_session(group, comm->session);
    comm->peers = remote ? hf_group_in_session(remote, comm->session) : hf_retain(group);
    comm->inter = remote != NULL;
    comm->rank = group->rank;
    comm->size = group->size;
    comm->peer_count = comm->peers->size;
    return comm;
}

void hf_comm_open(struct hf_comm *comm, uint64_t context)
{
    comm->context = context;
    comm->p2p = hf_inbox_open(context + HF_CONTEXT_P2P, comm);
    comm->collective = hf_inbox_open(context + HF_CONTEXT_COLLECTIVE, comm);
    if (comm->p2p->revoked)
        hf_note_revoke(context, comm->size);
    pthread_mutex_lock(&opened_mutex);
    hf_list_append(&opened, &comm->opened);
    pthread_mutex_unlock(&opened_mutex);
}

void hf_comms_visit(void (*visit)(const struct hf_comm *comm, void *argument), void *argument)
{
    pthread_mutex_lock(&opened_mutex);
    HF_LIST_EACH (comm, &opened, struct hf_comm, opened)
        visit(comm, argument);
    pthread_mutex_unlock(&opened_mutex);
}

struct hf_runs hf_comm_runs(const struct hf_comm *comm)
{
    struct hf_runs runs = hf_group_runs(comm->group);
    if (comm->inter)
        hf_group_add_runs(comm->peers, &runs);
    return runs;
}

void hf_comm_update_failed(struct hf_comm *comm)
{
    while (comm->verdicts_seen < hf_peers.dead_count) {
        uint32_t proc = hf_peers.dead[comm->verdicts_seen++];
        if (hf_group_rank_of(comm->peers, proc) != MPI_UNDEFINED ||
            hf_group_rank_of(comm->group, proc) != MPI_UNDEFINED)
            *HF_APPEND(comm->failed, comm->failed_count) = proc;
    }
}

bool hf_comm_is_stalled(struct hf_comm *comm)
{
    hf_comm_update_failed(comm);
    for (size_t i = comm->acknowledged_count; i < comm->failed_count; i++)
        if (hf_peer_of(comm->failed[i])->state == HF_PEER_FAILED &&
            hf_group_rank_of(comm->peers, comm->failed[i]) != MPI_UNDEFINED)
            return true;
    return false;
}

int hf_comm_explain(struct hf_comm *comm, int error)
{
    if (error != MPIX_ERR_PROC_FAILED && error != MPIX_ERR_PROC_FAILED_PENDING)
        return error;
    hf_comm_update_failed(comm);
    if (!comm->failed_count)
        return error;
    uint32_t proc = comm->failed[comm->failed_count - 1];
    int rank = hf_group_rank_of(comm->peers, proc);
    return hf_fail(error, "rank %d of the communicator is dead",
                   rank == MPI_UNDEFINED ? hf_group_rank_of(comm->group, proc) : rank);
}
