#include "libmpi/rma/rdma.h"

#include <stdlib.h>

#include "libmpi/rma/wire.h"
#include "libmpi/transport/fabric/rdma.h"

struct access {
    struct hf_list link; /* in its target's `accesses` */
    struct hf_member *member;
    struct hf_rdma_operation *started;
    struct hf_operation operation;
    struct hf_request *request;
};

static void free_access(struct access *access)
{
    hf_list_remove(&access->link);
    access->member->win->backlog_bytes -= sizeof *access;
    free(access);
}

static void on_done(void *owner, bool has_succeeded)
{
    struct access done = *(struct access *)owner;
    free_access(owner);
    if (!has_succeeded)
        hf_origin_issue_again(done.member, &done.operation, done.request);
    else if (done.request)
        hf_request_complete(done.request, MPI_SUCCESS);
}

static bool has_key(struct hf_member *member)
{
    if (hf_rdma_key_is_good(member->key))
        return true;
    uint64_t epoch = hf_rdma_epoch(member->peer);
    if (epoch && epoch != member->key_epoch) {
        member->key_epoch = epoch;
        hf_origin_note(member, HF_RMA_ASK_FOR_KEY);
    }
    return false;
}

bool hf_window_rdma_issue(struct hf_member *member, const struct hf_operation *operation, struct hf_request *request)
{
    bool is_put = operation->kind == HF_RMA_PUT;
    const struct hf_cursor *local = is_put ? &operation->source : &operation->result;
    /* Only the owner of a dynamic window can check an address. */
    if (!member->peer->remote || member->win->flavor == MPI_WIN_FLAVOR_DYNAMIC ||
        (!is_put && operation->kind != HF_RMA_GET) || operation->target.type || local->type || !has_key(member))
        return false;
    struct access *access =
        hf_duplicate(&(struct access){.member = member, .operation = *operation, .request = request}, sizeof *access);
    hf_list_append(&member->accesses, &access->link);
    member->win->backlog_bytes += sizeof *access;
    access->started = hf_rdma_start(&(struct hf_rdma_request){member->key, (uintptr_t)operation->target.base, *local,
                                                              is_put ? local->size : operation->target.size, is_put,
                                                              on_done, access});
    return true;
}

void hf_window_rdma_abort(struct hf_member *member, int error)
{
    for (struct access *access; (access = HF_LIST_FIRST(&member->accesses, struct access, link));) {
        struct hf_request *request = access->request;
        hf_rdma_cancel(access->started);
        free_access(access);
        if (request)
            hf_request_complete(request, error);
    }
    hf_rdma_free_key(member->key);
    member->key = NULL;
}

void hf_window_rdma_give_key(struct hf_member *origin)
{
    struct hf_win *win = origin->win;
    struct hf_frame frame = hf_window_frame(win, HF_FRAME_WINDOW_KEY, 0);
    if (!win->self->size || hf_gpu_holds(win->self->base))
        return;
    origin->has_own_key = true;
    if (hf_rdma_send_key(win->registration, origin->peer, frame))
        return;
    hf_rdma_deregister(&win->registration, false);
    win->registration = hf_rdma_register(win->self->base, (size_t)win->self->size, false);
    hf_rdma_send_key(win->registration, origin->peer, frame);
}

static void take_key(struct hf_peer *peer)
{
    struct hf_member *target = hf_frame_sender(peer);
    if (target && !hf_rdma_key_is_good(target->key)) {
        hf_rdma_free_key(target->key);
        target->key = hf_rdma_take_key(peer);
    }
    hf_intake_drop_collected(peer);
}

void hf_window_rdma_start(void)
{
    hf_frame_handlers[HF_FRAME_WINDOW_KEY] =
        (struct hf_frame_handler){hf_intake_collect, take_key, hf_intake_drop_collected, NULL};
}
