/* Active target synchronisation. An epoch opens even if a rank is dead, so that the survivors never hang waiting for
 * each other. The call that closes the epoch reports the death. */
#include <stdlib.h>

#include "libmpi/client/daemon.h"
#include "libmpi/coll/coll.h"
#include "libmpi/rma/calls.h"
#include "libmpi/rma/sync.h"
#include "libmpi/rma/wire.h"
#include "proto/base/crash_point.h"

static int check_no_access_epoch(struct hf_win *win)
{
    if (hf_win_is_revoked(win))
        return hf_win_revoked_error();
    if (win->locked_all || win->locks_held)
        return hf_fail(MPI_ERR_RMA_SYNC, "this process still holds a lock on the window");
    if (win->access.open)
        return hf_fail(MPI_ERR_RMA_SYNC, "the epoch that MPI_Win_start began is still open");
    return MPI_SUCCESS;
}

static int check_no_exposure_epoch(struct hf_win *win)
{
    if (hf_win_is_revoked(win))
        return hf_win_revoked_error();
    if (win->exposure.open)
        return hf_fail(MPI_ERR_RMA_SYNC, "the epoch that MPI_Win_post began is still open");
    return MPI_SUCCESS;
}

int hf_win_fence(int assertions, struct hf_win *win)
{
    HF_TRY(hf_check_assertions(assertions));
    if (!hf_win_is_revoked(win)) {
        HF_TRY(check_no_access_epoch(win));
        HF_TRY(check_no_exposure_epoch(win));
    }
    /* With no third rank, local completion is enough, since the barrier's message follows the puts. Only the target
     * can check addresses in a dynamic window. */
    hf_members_complete(win, win->peer_count == 2 && win->flavor != MPI_WIN_FLAVOR_DYNAMIC);
    HF_CRASH_POINT("epoch.fencing");
    int error = hf_barrier(win->comm, HF_BLOCKING);
    win->fence = assertions & MPI_MODE_NOSUCCEED ? HF_FENCE_CLOSED : HF_FENCE_OPEN;
    /* After a successful barrier, fail the fence only if one of its operations failed. The death of a rank that had
     * already entered the barrier is not by itself an error here. */
    for (struct hf_member *member = win->self; member && !error && !win->all_direct; member = member->next)
        error = member->error ? hf_member_outcome(member) : MPI_SUCCESS;
    return hf_comm_explain(win->comm, error);
}

static void close_epoch(struct hf_epoch *epoch)
{
    free(epoch->ranks);
    *epoch = (struct hf_epoch){0};
}

static int open_epoch(struct hf_win *win, struct hf_epoch *epoch, const struct hf_group *group)
{
    *epoch = (struct hf_epoch){true, group->size, hf_reallocate(NULL, (size_t)group->size + 1, sizeof(int))};
    for (int i = 0; i < group->size; i++) {
        if ((epoch->ranks[i] = hf_group_rank_of(win->comm->group, hf_group_proc(group, i))) == MPI_UNDEFINED) {
            close_epoch(epoch);
            return hf_fail(MPI_ERR_GROUP, "rank %d of group is not a member of the window", i);
        }
    }
    return MPI_SUCCESS;
}

/* MPI_MODE_NOCHECK is ignored: this always sends a message to each origin, and MPI_Win_start always waits for that. */
int hf_win_post(struct hf_group *group, int assertions, struct hf_win *win)
{
    HF_TRY(hf_check_assertions(assertions));
    hf_daemon_check();
    HF_TRY(check_no_exposure_epoch(win));
    HF_TRY(open_epoch(win, &win->exposure, group));
    for (int i = 0; i < group->size; i++) {
        struct hf_member *origin = hf_member_at(win, win->exposure.ranks[i]);
        HF_CRASH_POINT("epoch.posting");
        if (origin == win->self) {
            origin->posts++;
            hf_news = true;
        } else {
            hf_origin_note(origin, HF_RMA_POST);
            hf_origin_send(origin);
        }
    }
    return MPI_SUCCESS;
}

/* Whether no more messages for this window will come from the rank. */
static bool is_silent(const struct hf_member *member)
{
    return member->peer->state >= HF_PEER_FAILED || member->leaving || hf_win_is_revoked(member->win);
}

int hf_win_start(struct hf_group *group, int assertions, struct hf_win *win)
{
    HF_TRY(hf_check_assertions(assertions));
    hf_daemon_check();
    HF_TRY(check_no_access_epoch(win));
    HF_TRY(hf_end_unused_fence(win));
    HF_TRY(open_epoch(win, &win->access, group));
    for (int i = 0; i < group->size; i++) {
        struct hf_member *target = hf_member_at(win, win->access.ranks[i]);
        HF_AWAIT_MEMBER(target->posts || is_silent(target), target);
    }
    HF_CRASH_POINT("epoch.started");
    bool left = false;
    for (int i = 0; i < group->size; i++) {
        const struct hf_member *target = hf_member_at(win, win->access.ranks[i]);
        left |= !target->posts && !hf_peer_is_dead(target->peer);
    }
    /* End the epoch at once, with an error, after a revoke or if a live target has freed the window or finalized
     * without calling MPI_Win_post. Such a target must not be accessed. Returning the error without MPI_Win_complete
     * would leave the targets that did post hanging in MPI_Win_wait. */
    if (left || hf_win_is_revoked(win))
        return hf_win_complete(win);
    for (int i = 0; i < group->size; i++)
        hf_member_at(win, win->access.ranks[i])->open = true;
    return MPI_SUCCESS;
}

static int tell_complete(struct hf_member *target)
{
    hf_origin_await(target, target->asked);
    target->open = false;
    if (!target->posts)
        return hf_member_failure(target);
    HF_CRASH_POINT("epoch.completing");
    target->posts--;
    int error = hf_member_outcome(target);
    if (target == target->win->self) {
        target->completes++;
        hf_news = true;
    } else {
        hf_origin_note(target, HF_RMA_COMPLETE);
        hf_origin_send(target);
    }
    return error;
}

int hf_win_complete(struct hf_win *win)
{
    int error = MPI_SUCCESS;
    if (!win->access.open)
        return hf_wrong_epoch(win, NULL, "this process has not called MPI_Win_start");
    hf_daemon_check();
    atomic_thread_fence(memory_order_seq_cst);
    /* Local completion is enough, since the message that ends the epoch reaches a target after the puts. But on a
     * dynamic window, wait for the target's reply, since only the target can check the addresses. */
    for (int i = 0; i < win->access.count; i++)
        hf_origin_ask(hf_member_at(win, win->access.ranks[i]), win->flavor != MPI_WIN_FLAVOR_DYNAMIC);
    for (int i = 0; i < win->access.count; i++) {
        int outcome = tell_complete(hf_member_at(win, win->access.ranks[i]));
        error = outcome ? outcome : error;
    }
    close_epoch(&win->access);
    return error;
}

/* The first origin whose MPI_Win_complete is still awaited, or NULL. */
static struct hf_member *busy_origin(struct hf_win *win)
{
    for (int i = 0; i < win->exposure.count; i++) {
        struct hf_member *origin = hf_member_at(win, win->exposure.ranks[i]);
        if (!origin->completes && !is_silent(origin))
            return origin;
    }
    return NULL;
}

int hf_win_wait(struct hf_win *win, int *flag)
{
    int error = MPI_SUCCESS;
    struct hf_member *origin;
    if (!win->exposure.open)
        return hf_wrong_epoch(win, NULL, "this process has not called MPI_Win_post");
    if (flag) {
        hf_progress_once();
        origin = busy_origin(win);
        *flag = !origin;
        if (origin) {
            hf_member_watch(origin);
            return MPI_SUCCESS;
        }
    }
    for (int i = 0; i < win->exposure.count; i++) {
        origin = hf_member_at(win, win->exposure.ranks[i]);
        HF_AWAIT_MEMBER(origin->completes || is_silent(origin), origin);
        if (origin->completes)
            origin->completes--;
        else
            error = hf_member_failure(origin);
    }
    close_epoch(&win->exposure);
    return !error && hf_win_is_revoked(win) ? hf_win_revoked_error() : error;
}
