/* A window's life: making it, what a death or a revoke does to it, and freeing it. */
#include "libmpi/rma/window.h"

#include <limits.h>
#include <stdlib.h>

#include "libmpi/base/attribute.h"
#include "libmpi/client/proc_map.h"
#include "libmpi/coll/coll.h"
#include "libmpi/core/errhandler.h"
#include "libmpi/progress/progress_thread.h"
#include "libmpi/rma/claims.h"
#include "libmpi/rma/hints.h"
#include "libmpi/rma/members.h"
#include "libmpi/rma/memory.h"
#include "libmpi/rma/rdma.h"
#include "libmpi/rma/spares.h"
#include "libmpi/rma/sync.h"
#include "libmpi/rma/wire.h"
#include "libmpi/transport/fabric/rdma.h"
#include "proto/base/crash_point.h"

static struct hf_map windows;

const struct hf_map *hf_windows_all(void)
{
    return &windows;
}

struct hf_win *hf_win_find(uint64_t context)
{
    return hf_map_get(&windows, context);
}

/* Aborts the window's pending operations and lock requests, so that none of them touches the window or the program's
 * buffers again. */
static void stop_traffic(struct hf_win *win, int error)
{
    hf_rdma_deregister(&win->registration, true);
    hf_window_cancel_sends(win, error);
    for (struct hf_member *member = win->self; member; member = member->next) {
        hf_list_remove(&member->own_claim.waiting);
        hf_list_remove(&member->guest_claim.waiting);
        hf_origin_abort(member, error);
        hf_target_abort(member);
    }
}

static void on_revoked(struct hf_comm *comm)
{
    struct hf_win *win = hf_win_find(comm->context);
    if (win)
        stop_traffic(win, MPIX_ERR_REVOKED);
}

static void on_peer_gone(struct hf_peer *peer)
{
    HF_MAP_EACH (win, &windows, struct hf_win) {
        int rank = hf_group_rank_of(win->comm->group, peer->proc);
        if (rank == MPI_UNDEFINED)
            continue;
        struct hf_member *member = hf_member_at(win, rank);
        hf_origin_abort(member, MPIX_ERR_PROC_FAILED);
        /* Keep receiving from a peer that only finalized, since its last operations may still be on their way. */
        if (peer->state != HF_PEER_FAILED)
            continue;
        hf_target_abort(member);
        if (member->has_own_key)
            hf_rdma_fence();
        /* Release any lock on this process's window that the dead rank held or waited for. If the rank accessed the
         * window directly in shared memory, the daemon does this instead. */
        if (!member->direct)
            hf_claim_break(&member->guest_claim);
    }
}

static bool poll_windows(void)
{
    bool sent = hf_origin_send_all();
    return hf_claims_settle() || sent;
}

static void start_once(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    hf_origin_start();
    hf_target_start();
    hf_window_rdma_start();
    hf_peers_listen(on_peer_gone);
    hf_revokes_listen(on_revoked);
    hf_progress_add(&(struct hf_poller){.poll = poll_windows});
}

/* Closes the window. Requests and unsent frames may still hold references to the object. */
static void close_window(struct hf_win *win, bool is_at_rest)
{
    win->closed = true;
    win->token = 0;
    stop_traffic(win, MPI_ERR_WIN);
    hf_map_remove(&windows, win->comm->context);
    hf_memory_close(win, is_at_rest);
    if (win->has_progress_thread)
        hf_progress_thread_release();
    hf_release(win);
}

static void destroy(struct hf_object *object)
{
    struct hf_win *win = (struct hf_win *)object;
    hf_release(win->comm);
    hf_release(win->hints);
    hf_regions_clear(&win->regions);
    free(win->access.ranks);
    free(win->exposure.ranks);
    hf_members_free(win);
    free(win);
}

static void init_window(struct hf_win *win, int flavor, struct hf_comm *parent, const struct hf_win_offer offers[])
{
    hf_object_init(&win->object, HF_KIND_WIN, destroy);
    hf_errhandler_set(&win->object, HF_ERRHANDLER(MPI_ERRORS_ARE_FATAL));
    win->flavor = flavor;
    win->model = MPI_WIN_UNIFIED;
    win->narrow_disp_unit =
        offers[parent->rank].disp_unit > INT_MAX ? MPI_UNDEFINED : (int)offers[parent->rank].disp_unit;
    win->comm = hf_comm_new(parent, hf_retain(parent->group), NULL);
    win->comm->purpose = HF_FOR_WINDOW;
    hf_comm_open(win->comm, offers[0].context);
    win->peer_count = parent->size;
    for (int rank = 0; rank < parent->size; rank++)
        hf_members_note_part(win, rank, offers[rank].size, offers[rank].disp_unit);
    hf_members_init(win);
    hf_list_init(&win->borrowing_sends);
    hf_list_init(&win->regions.in_order);
    win->token = hf_state.job ^ offers[0].context;
}

static int check_one_node(const struct hf_win *win)
{
    for (int rank = 0; rank < win->peer_count; rank++)
        if (hf_node_of(hf_group_proc(win->comm->group, rank)) != hf_state.node)
            return hf_fail(MPI_ERR_RMA_SHARED, "rank %d of comm is on another node", rank);
    return MPI_SUCCESS;
}

static int open_window(struct hf_win *win, bool packed, const struct hf_win_offer offers[],
                       struct hf_shared_memory *spare)
{
    if (win->flavor == MPI_WIN_FLAVOR_SHARED)
        HF_TRY(check_one_node(win));
    HF_TRY(hf_memory_open(win, packed, offers, spare));
    if (win->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        HF_TRY(hf_regions_add(&win->regions, (struct hf_region){win->self->base, (size_t)win->self->size}));
    if (!win->all_direct)
        HF_TRY(hf_progress_thread_acquire());
    win->has_progress_thread = !win->all_direct;
    hf_map_put(&windows, win->comm->context, win);
    return MPI_SUCCESS;
}

/* Tells every rank, by an allreduce, whether all have opened the window. If a process dies, the allreduce may succeed
 * at some ranks and fail at others. Those where it fails revoke the window, so that no rank waits for them on it. */
static int confirm(struct hf_win *win, struct hf_comm *parent, int own_error)
{
    HF_CRASH_POINT("win.opened");
    int worst = own_error;
    int error = hf_allreduce(MPI_IN_PLACE, &worst, 1, HF_TYPE(MPI_INT), HF_OP(MPI_MAX), parent, HF_BLOCKING);
    if (error) {
        hf_comm_revoke(win->comm);
        return error;
    }
    return own_error || !worst ? own_error : hf_fail(worst, "another member could not make its part of the window");
}

static int check_arguments(int flavor, const void *base, MPI_Aint size, MPI_Aint disp_unit)
{
    if (disp_unit <= 0)
        return hf_bad_value(MPI_ERR_DISP, "disp_unit", disp_unit, "at least 1");
    if (!base && flavor == MPI_WIN_FLAVOR_CREATE && size)
        return hf_null_argument(MPI_ERR_BASE, "base");
    if (!base && (flavor == MPI_WIN_FLAVOR_ALLOCATE || flavor == MPI_WIN_FLAVOR_SHARED))
        return hf_null_argument(MPI_ERR_ARG, "baseptr");
    return MPI_SUCCESS;
}

static int make(int flavor, void *base, MPI_Aint size, MPI_Aint disp_unit, const struct hf_info *info,
                struct hf_comm *comm, struct hf_shared_memory *spare, struct hf_win **made)
{
    bool packed =
        flavor == MPI_WIN_FLAVOR_SHARED && !hf_info_says(hf_info_value(info, "alloc_shared_noncontig"), "true");
    struct hf_win_offer *offers = hf_reallocate(NULL, (size_t)comm->size, sizeof *offers);
    struct hf_win *win = hf_allocate(sizeof *win);
    offers[comm->rank] = (struct hf_win_offer){hf_context_propose(), size, disp_unit, packed, spare->key, {0}};
    if (flavor == MPI_WIN_FLAVOR_CREATE)
        offers[comm->rank].readable = hf_pull_allow(base, &win->token);
    struct hf_team team = hf_schedule_begin(comm, HF_BLOCKING);
    hf_plan_allgather(&team, HF_DATA(offers, sizeof *offers, HF_TYPE(MPI_BYTE)));
    int error = hf_schedule_finish(team.schedule);
    if (!error)
        init_window(win, flavor, comm, offers);
    for (int rank = 0; !error && rank < comm->size; rank++)
        packed |= offers[rank].packed != 0;
    if (error) {
        free(offers);
        free(win);
        return error;
    }
    HF_CRASH_POINT("win.offers_shared");
    hf_hints_init(win, info, packed);
    if (flavor == MPI_WIN_FLAVOR_CREATE)
        win->self->base = base;
    hf_state.unsaveable_calls++;
    error = confirm(win, comm, open_window(win, packed, offers, spare));
    hf_state.unsaveable_calls--;
    free(offers);
    if (error) {
        close_window(win, false);
        return error;
    }
    if (hf_win_is_allocated(win))
        memcpy(base, &win->self->base, sizeof win->self->base);
    *made = win;
    return MPI_SUCCESS;
}

int hf_win_make(int flavor, void *base, MPI_Aint size, MPI_Aint disp_unit, const struct hf_info *info,
                struct hf_comm *comm, struct hf_win **made)
{
    HF_TRY(check_arguments(flavor, base, size, disp_unit));
    start_once();
    struct hf_shared_memory spare = hf_spare_take(comm->group, flavor, flavor == MPI_WIN_FLAVOR_CREATE ? 0 : size);
    /* A snapshot would find memory that is neither a window's nor a spare. */
    unsigned is_unsaveable = spare.key != 0;
    hf_state.unsaveable_calls += is_unsaveable;
    int error = make(flavor, base, size, disp_unit, info, comm, &spare, made);
    hf_shared_memory_close(&spare);
    hf_state.unsaveable_calls -= is_unsaveable;
    return error;
}

/* Releases this process's locks on the window. If a rank has died, it also tells the other ranks that this process has
 * left the window, since they may still be waiting for it to open or close an epoch. */
static void leave(struct hf_win *win)
{
    bool any_dead = hf_win_has_dead(win);
    if (any_dead)
        hf_members_add_all(win);
    for (struct hf_member *member = win->self; member; member = member->next) {
        hf_member_give_up_lock(member);
        if (any_dead && member != win->self)
            hf_origin_note(member, HF_RMA_LEAVE);
        hf_origin_send(member);
    }
}

static void release_when_complete(struct hf_request *request)
{
    hf_release(request);
}

/* Waits until every live rank has called MPI_Win_free. It uses an agreement (MPIX_Comm_agree), because a barrier fails
 * early when a rank dies, and this process would then free memory that live origins still access. */
static void await_live_members(struct hf_win *win)
{
    static int unused;
    struct hf_request *agreement;
    if (win->peer_count == 1 || hf_comm_agree(win->comm, &unused, &agreement))
        return;
    HF_WAIT_UNTIL(agreement->complete || hf_win_is_revoked(win), agreement);
    if (agreement->complete)
        hf_release(agreement);
    else
        agreement->on_complete = release_when_complete;
}

int hf_win_free(struct hf_win **freed)
{
    struct hf_win *win = *freed;
    bool in_epoch =
        win->locked_all || win->locks_held || win->access.open || win->exposure.open || win->fence == HF_FENCE_USED;
    if (win->closed)
        return hf_bad_handle(MPI_ERR_WIN, "win", NULL);
    if (in_epoch && !hf_win_has_dead(win) && !hf_win_is_revoked(win))
        return hf_fail(MPI_ERR_RMA_SYNC, "an epoch is still open");
    HF_TRY(hf_attributes_delete(&win->object));
    hf_members_complete(win, false);
    leave(win);
    HF_CRASH_POINT("win.freeing");
    await_live_members(win);
    if (win->registration)
        hf_rdma_deregister(&win->registration, hf_win_has_dead(win) || hf_win_is_revoked(win));
    close_window(win, !hf_win_has_dead(win) && !hf_win_is_revoked(win));
    *freed = NULL;
    return MPI_SUCCESS;
}

void hf_windows_abandon(void)
{
    struct hf_win *win;
    while ((win = hf_map_next(&windows, &(void *){NULL}))) {
        leave(win);
        /* Keep the memory mapped, since the program may still read what it allocated. */
        win->memory.base = NULL;
        close_window(win, false);
    }
    hf_spares_drop();
}
