/* Duplicating a communicator. Hints are not inherited; the topology and attributes are. */
#include <stdlib.h>

#include "libmpi/base/attribute.h"
#include "libmpi/comm/construct.h"
#include "libmpi/core/topology.h"

struct duplication {
    struct hf_request request;
    struct hf_comm *copy;
    struct hf_info *info;
    uint64_t contexts[2];
};

static struct hf_comm *make_copy(struct hf_comm *comm)
{
    return hf_comm_new(comm, hf_retain(comm->group), comm->inter ? hf_retain(comm->peers) : NULL);
}

int hf_clone(struct hf_comm *comm, struct hf_comm **clone)
{
    uint64_t contexts[2] = {hf_context_propose()};
    *clone = NULL;
    HF_TRY(hf_settle_context(comm, contexts, HF_BLOCKING));
    *clone = make_copy(comm);
    hf_comm_open(*clone, contexts[0]);
    return MPI_SUCCESS;
}

int hf_comm_dup_with_info(struct hf_comm *comm, const struct hf_info *info, struct hf_comm **copy)
{
    struct hf_comm *made;
    *copy = NULL;
    HF_TRY(hf_clone(comm, &made));
    hf_topology_share(comm, made);
    int error = hf_attributes_copy(&comm->object, &made->object);
    if (error) {
        hf_attributes_discard(&made->object);
        hf_release(made);
        return error;
    }
    *copy = made;
    return hf_comm_set_info(made, info);
}

int hf_comm_dup(struct hf_comm *comm, struct hf_comm **copy)
{
    return hf_comm_dup_with_info(comm, NULL, copy);
}

static void destroy(struct hf_object *object)
{
    struct duplication *duplication = (struct duplication *)object;
    hf_release(duplication->request.owner);
    hf_release(duplication->copy);
    hf_release(duplication->info);
    free(duplication);
}

/* Completes MPI_Comm_idup when the agreement on a context id ends. If the agreement failed, the new communicator is
 * marked revoked instead of freed, because the program already has its handle: it can be freed, but not used. */
static void on_settled(struct hf_request *settling)
{
    struct duplication *duplication = settling->listener;
    struct hf_comm *copy = duplication->copy;
    int error = settling->error;
    hf_release(settling);
    copy->object.kind = HF_KIND_COMM;
    hf_comm_open(copy, error ? hf_context_propose() : duplication->contexts[0]);
    if (error)
        copy->p2p->revoked = copy->collective->revoked = true;
    hf_comm_set_info(copy, duplication->info);
    hf_request_complete(&duplication->request, error);
}

int hf_comm_idup_with_info(struct hf_comm *comm, const struct hf_info *info, struct hf_comm **copy,
                           struct hf_request **request)
{
    static const struct hf_request_class class;
    struct duplication *duplication = hf_allocate(sizeof *duplication);
    hf_request_init(&duplication->request, &class, destroy);
    duplication->request.owner = hf_retain(comm);
    duplication->copy = make_copy(comm);
    hf_topology_share(comm, duplication->copy);
    duplication->info = info ? hf_info_new(info) : NULL;
    duplication->contexts[0] = hf_context_propose();
    struct hf_request *settling;
    int error = hf_attributes_copy(&comm->object, &duplication->copy->object);
    if (error || (error = hf_settle_context(comm, duplication->contexts, HF_NONBLOCKING(&settling)))) {
        hf_attributes_discard(&duplication->copy->object);
        hf_release(duplication);
        return error;
    }
    duplication->copy->object.kind = HF_KIND_PENDING_COMM;
    *copy = hf_retain(duplication->copy);
    *request = &duplication->request;
    settling->listener = duplication;
    if (settling->complete)
        on_settled(settling);
    else
        settling->on_complete = on_settled;
    return MPI_SUCCESS;
}
