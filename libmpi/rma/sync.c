#include "libmpi/rma/sync.h"

#include "libmpi/client/daemon.h"
#include "libmpi/rma/wire.h"

enum { POLLS_BETWEEN_PROGRESS = 32 };

static void describe(const struct hf_request *request, struct hf_waiting *waiting)
{
    const struct hf_member *member = ((const struct hf_member_wait *)request)->member;
    waiting->context = member->win->comm->context;
    waiting->proc = member == member->win->self ? -1 : (int32_t)member->peer->proc;
}

void hf_member_wait_init(struct hf_member_wait *wait, const struct hf_member *member)
{
    static const struct hf_request_class class = {.describe = describe};
    hf_request_init(&wait->request, &class, NULL);
    wait->member = member;
}

int hf_win_revoked_error(void)
{
    return hf_fail(MPIX_ERR_REVOKED, "the window has been revoked");
}

int hf_member_failure(const struct hf_member *member)
{
    if (hf_win_is_revoked(member->win))
        return hf_win_revoked_error();
    return hf_fail(MPIX_ERR_PROC_FAILED, "rank %d of the window %s", member->rank,
                   hf_peer_is_dead(member->peer) ? "is dead" : "has left it after a failure");
}

bool hf_win_has_dead(struct hf_win *win)
{
    hf_daemon_check();
    hf_comm_update_failed(win->comm);
    return win->comm->failed_count;
}

int hf_wrong_epoch(struct hf_win *win, const struct hf_member *member, const char *detail)
{
    bool any_dead = hf_win_has_dead(win);
    if (hf_win_is_revoked(win))
        return hf_win_revoked_error();
    if (member && hf_peer_is_dead(member->peer))
        return hf_member_failure(member);
    if (!member && any_dead)
        return hf_comm_explain(win->comm, MPIX_ERR_PROC_FAILED);
    return hf_fail(MPI_ERR_RMA_SYNC, "%s", detail);
}

int hf_check_assertions(int assertions)
{
    int known = MPI_MODE_NOCHECK | MPI_MODE_NOPRECEDE | MPI_MODE_NOPUT | MPI_MODE_NOSTORE | MPI_MODE_NOSUCCEED;
    return assertions & ~known ? hf_bad_value(MPI_ERR_ASSERT, "assert", assertions, "0 or a window's MPI_MODE_ flags")
                               : MPI_SUCCESS;
}

int hf_end_unused_fence(struct hf_win *win)
{
    /* Operations since the last fence normally need another fence to complete them. But once a rank is dead no fence
     * can succeed, so a new epoch is allowed without one. */
    if (win->fence == HF_FENCE_USED && !hf_win_has_dead(win))
        return hf_wrong_epoch(win, NULL, "operations since the last fence need another fence first");
    win->fence = HF_FENCE_CLOSED;
    return MPI_SUCCESS;
}

int hf_member_outcome(struct hf_member *member)
{
    int error = member->error;
    member->error = MPI_SUCCESS;
    if (HF_UNLIKELY(hf_member_is_cut_off(member)))
        return hf_member_failure(member);
    if (HF_UNLIKELY(error == MPI_ERR_RMA_RANGE))
        return hf_fail(error, "an operation reached outside the memory that rank %d has attached", member->rank);
    return error ? hf_fail(error, "rank %d could not apply an operation", member->rank) : MPI_SUCCESS;
}

static void begin_completing(struct hf_member *member, bool locally)
{
    hf_origin_ask(member, locally);
    hf_origin_send(member);
}

void hf_member_complete(struct hf_member *member, bool locally)
{
    if (member->direct) {
        atomic_thread_fence(memory_order_seq_cst);
        return;
    }
    begin_completing(member, locally);
    hf_origin_await(member, member->asked);
}

void hf_members_complete(struct hf_win *win, bool locally)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (win->all_direct)
        return;
    for (struct hf_member *member = win->self; member; member = member->next)
        begin_completing(member, locally);
    /* Wait for each target's answers, unless another thread is waiting for that target's lock. The lock request counts
     * as unanswered, but is not an operation that this call must complete. */
    for (struct hf_member *member = win->self; member; member = member->next)
        if (member->lock != HF_LOCKING)
            hf_origin_await(member, member->asked);
}

void hf_rma_note_polling(void)
{
    static unsigned polls;
    if (++polls % POLLS_BETWEEN_PROGRESS == 0)
        hf_progress_once();
}
