/* Passive target synchronisation. A lock call that returns an error holds no lock. An unlock call that returns an error
 * has still ended the epoch. */
#include "libmpi/client/daemon.h"
#include "libmpi/rma/calls.h"
#include "libmpi/rma/claims.h"
#include "libmpi/rma/sync.h"
#include "libmpi/rma/wire.h"
#include "proto/base/crash_point.h"

/* Flushing a target in shared memory needs no poll, but one flush in this many polls anyway, so that the program's
 * other communication still advances. */
enum { FLUSHES_BETWEEN_PROGRESS = 1024 };

static void ask_for_lock(struct hf_member *member, enum hf_claim_kind kind)
{
    member->lock = HF_LOCKING;
    member->lock_reply = HF_LOCK_PENDING;
    if (hf_member_is_cut_off(member))
        return;
    if (member->locks) {
        hf_claim_make(&member->own_claim, kind);
        return;
    }
    hf_origin_lock(member, kind);
    hf_origin_send(member);
}

static bool has_lock_reply(const struct hf_member *member)
{
    return member->locks ? member->lock_reply != HF_LOCK_PENDING || hf_member_is_cut_off(member)
                         : member->answered == member->asked;
}

static void release_claim(struct hf_member *member)
{
    if (member->locks) {
        hf_claim_release(&member->own_claim);
    } else {
        hf_origin_note(member, HF_RMA_UNLOCK);
        hf_origin_send(member);
    }
}

static void unlock(struct hf_member *member)
{
    if (member->lock == HF_LOCKED || (member->lock == HF_LOCKING && member->locks))
        release_claim(member);
    member->lock = HF_UNLOCKED;
    member->open = false;
}

void hf_member_give_up_lock(struct hf_member *member)
{
    unlock(member);
    if (member->lock_broken)
        release_claim(member);
}

/* Returns the error for a lock whose holder, `rank`, died. The lock can show the death before the daemon's notice of it
 * reaches this process, so wait for that notice first. */
static int report_dead_holder(const struct hf_member *target, uint32_t rank)
{
    const struct hf_member *holder = hf_member_at(target->win, (int)rank);
    HF_AWAIT_MEMBER(hf_member_is_cut_off(holder), holder);
    return hf_fail(MPIX_ERR_PROC_FAILED,
                   "rank %u died with the exclusive lock on rank %d, whose data may be half written", rank,
                   target->rank);
}

/* Waits for the reply to a lock request, and leaves `member->lock` HF_LOCKED or HF_UNLOCKED. It is no error if a
 * request that may not wait (HF_TRY_ALL) is refused because the lock is busy. */
static int await_lock(struct hf_member *member)
{
    HF_AWAIT_MEMBER(has_lock_reply(member), member);
    bool cut_off = hf_member_is_cut_off(member);
    if (!cut_off && member->lock_reply == HF_LOCK_GRANTED) {
        member->lock = HF_LOCKED;
        return MPI_SUCCESS;
    }
    if (cut_off) {
        unlock(member);
        return hf_member_failure(member);
    }
    member->lock = HF_UNLOCKED;
    if (member->lock_reply == HF_LOCK_REFUSED)
        return MPI_SUCCESS;
    member->lock_broken = true;
    return report_dead_holder(member, member->lock_reply - 1);
}

static int check_may_lock(struct hf_win *win, int assertions, bool already_locked)
{
    HF_TRY(hf_check_assertions(assertions));
    hf_daemon_check();
    if (hf_win_is_revoked(win))
        return hf_win_revoked_error();
    if (already_locked || win->locked_all)
        return hf_fail(MPI_ERR_RMA_SYNC, "this process has already locked the target");
    if (win->access.open)
        return hf_fail(MPI_ERR_RMA_SYNC, "the epoch that MPI_Win_start began is still open");
    return hf_end_unused_fence(win);
}

int hf_win_lock(int lock_type, int rank, int assertions, struct hf_win *win)
{
    if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE)
        return hf_bad_value(MPI_ERR_LOCKTYPE, "lock_type", lock_type, "MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE");
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    struct hf_member *member = hf_member_at(win, rank);
    HF_TRY(check_may_lock(win, assertions, member->lock));
    if (hf_member_is_cut_off(member))
        return hf_member_failure(member);
    /* A program that locks its own window may be polling it for another rank's write, which needs progress. */
    if (member == win->self)
        hf_rma_note_polling();
    if (assertions & MPI_MODE_NOCHECK) {
        member->lock = HF_LOCKED_UNCHECKED;
    } else {
        ask_for_lock(member, lock_type == MPI_LOCK_EXCLUSIVE ? HF_WANT_EXCLUSIVE : HF_WANT_SHARED);
        HF_TRY(await_lock(member));
    }
    member->open = true;
    HF_CRASH_POINT("lock.held");
    win->locks_held++;
    return MPI_SUCCESS;
}

/* Starts to end a lock epoch. For a target on another node, it sends the unlock in the same batch as the last
 * operations, unless a long get is unanswered. The target may then still be reading its window, so the unlock is left
 * to finish_unlocking. */
static void begin_unlocking(struct hf_member *member)
{
    hf_origin_ask(member, false);
    if (!member->locks && hf_origin_is_answered(member, member->bulk_asked))
        unlock(member);
    hf_origin_send(member);
}

static int finish_unlocking(struct hf_member *member)
{
    hf_member_complete(member, false);
    unlock(member);
    return hf_member_outcome(member);
}

static bool is_locked(const struct hf_member *member)
{
    return member->lock >= HF_LOCKED;
}

int hf_win_unlock(int rank, struct hf_win *win)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    struct hf_member *member = hf_member_at(win, rank);
    if (!is_locked(member) || win->locked_all)
        return hf_wrong_epoch(win, member, "this process has not locked the target with MPI_Win_lock");
    hf_daemon_check();
    win->locks_held--;
    begin_unlocking(member);
    HF_CRASH_POINT("lock.unlocking");
    return finish_unlocking(member);
}

static void release_from(struct hf_win *win, int first)
{
    for (int rank = first; rank < win->peer_count; rank++)
        unlock(hf_member_at(win, rank));
}

/* Takes every rank's lock for MPI_Win_lock_all. It first tries them all without waiting. If one is busy, it releases
 * the locks of all higher ranks, and then waits for each remaining lock in rank order. Waiting for a lock while holding
 * a higher rank's could deadlock. */
static int lock_every_member(struct hf_win *win)
{
    int error = MPI_SUCCESS, next = 0;
    for (int rank = 0; rank < win->peer_count; rank++)
        ask_for_lock(hf_member_at(win, rank), HF_TRY_ALL);
    for (int rank = 0; rank < win->peer_count; rank++) {
        int outcome = await_lock(hf_member_at(win, rank));
        error = outcome ? outcome : error;
    }
    while (next < win->peer_count && is_locked(hf_member_at(win, next)))
        next++;
    release_from(win, next);
    for (; !error && next < win->peer_count; next++) {
        ask_for_lock(hf_member_at(win, next), HF_WANT_ALL);
        error = await_lock(hf_member_at(win, next));
    }
    if (error)
        release_from(win, 0);
    return error;
}

int hf_win_lock_all(int assertions, struct hf_win *win)
{
    HF_TRY(check_may_lock(win, assertions, win->locks_held));
    if (hf_win_has_dead(win))
        return hf_comm_explain(win->comm, MPIX_ERR_PROC_FAILED);
    if (!(assertions & MPI_MODE_NOCHECK))
        HF_TRY(lock_every_member(win));
    for (struct hf_member *member = win->self; member; member = member->next) {
        member->open = true;
        if (assertions & MPI_MODE_NOCHECK)
            member->lock = HF_LOCKED_UNCHECKED;
    }
    HF_CRASH_POINT("lock.all_held");
    win->locked_all = true;
    return MPI_SUCCESS;
}

/* Creates this process's state (hf_member) for every rank of the window, if a failure is known during an
 * MPI_Win_lock_all epoch. Flush and unlock check only the ranks that have such state, but must report any rank's
 * death. */
static void add_failed_members(struct hf_win *win)
{
    if (HF_UNLIKELY(hf_state.faults_seen) && win->locked_all)
        hf_members_add_all(win);
}

int hf_win_unlock_all(struct hf_win *win)
{
    int error = MPI_SUCCESS;
    if (!win->locked_all)
        return hf_wrong_epoch(win, NULL, "this process has not called MPI_Win_lock_all");
    hf_daemon_check();
    add_failed_members(win);
    win->locked_all = false;
    for (struct hf_member *member = win->self; member; member = member->next)
        begin_unlocking(member);
    for (struct hf_member *member = win->self; member; member = member->next) {
        int outcome = finish_unlocking(member);
        error = outcome ? outcome : error;
    }
    return error;
}

/* Flushes the targets whose memory is mapped in this process, which takes at most a memory fence. Returns false if any
 * failure has been seen, in which case the caller must check its targets for errors. */
static inline bool flush_directly(bool locally)
{
    static unsigned flushes;
    if (!locally)
        atomic_thread_fence(memory_order_seq_cst);
    if (HF_UNLIKELY(++flushes % FLUSHES_BETWEEN_PROGRESS == 0))
        hf_progress();
    hf_daemon_check();
    return !hf_state.faults_seen;
}

__attribute__((noinline)) static int flush_member(struct hf_member *member, bool locally)
{
    hf_daemon_check();
    hf_member_complete(member, locally);
    return hf_member_outcome(member);
}

__attribute__((noinline)) static int flush_unusual(int rank, struct hf_win *win, bool locally)
{
    if (rank == MPI_PROC_NULL)
        return MPI_SUCCESS;
    struct hf_member *member = hf_member_at(win, rank);
    if (!is_locked(member))
        return hf_wrong_epoch(win, member, "this process has not locked the target");
    return flush_member(member, locally);
}

int hf_win_flush(int rank, struct hf_win *win, bool locally)
{
    struct hf_member *member = hf_member_find(win, rank);
    if (HF_UNLIKELY(!member || !is_locked(member)))
        return flush_unusual(rank, win, locally);
    if (!member->direct)
        return flush_member(member, locally);
    return HF_LIKELY(flush_directly(locally)) ? MPI_SUCCESS : hf_member_outcome(member);
}

int hf_win_flush_all(struct hf_win *win, bool locally)
{
    int error = MPI_SUCCESS;
    if (HF_UNLIKELY(!win->locked_all && !win->locks_held))
        return hf_wrong_epoch(win, NULL, "this process has locked no target");
    if (flush_directly(locally) && win->all_direct)
        return MPI_SUCCESS;
    hf_members_complete(win, locally);
    add_failed_members(win);
    for (struct hf_member *member = win->self; member; member = member->next) {
        int outcome = is_locked(member) ? hf_member_outcome(member) : MPI_SUCCESS;
        error = outcome ? outcome : error;
    }
    return error;
}

int hf_win_sync(HF_UNUSED struct hf_win *win)
{
    hf_rma_note_polling();
    atomic_thread_fence(memory_order_seq_cst);
    return MPI_SUCCESS;
}
