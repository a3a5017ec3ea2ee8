/* What the synchronisation calls share: waiting for a rank, completing operations, and reporting errors. */
#pragma once

#include "libmpi/ft/ft.h"
#include "libmpi/progress/progress.h"
#include "libmpi/rma/members.h"

/* Whether the rank has failed or finalized, or the window is revoked. */
static inline bool hf_member_is_cut_off(const struct hf_member *member)
{
    return member->peer->state || hf_win_is_revoked(member->win);
}

/* Returns the error class for an operation whose target has failed or finalized, or whose window is revoked. */
static inline int hf_member_fault(const struct hf_member *member)
{
    return hf_win_is_revoked(member->win) ? MPIX_ERR_REVOKED : MPIX_ERR_PROC_FAILED;
}

struct hf_member_wait {
    struct hf_request request;
    const struct hf_member *member;
};

void hf_member_wait_init(struct hf_member_wait *wait, const struct hf_member *member);

/* Asks the daemon to report when `member` finalizes, if any failure has been seen. After a failure a rank may finalize
 * without ending its epochs. Always returns false, so that it can be part of a wait's condition. */
static inline bool hf_member_watch(const struct hf_member *member)
{
    if (HF_UNLIKELY(hf_state.faults_seen) && member != member->win->self)
        hf_peer_watch(member->peer);
    return false;
}

/* Waits until `condition` holds. To avoid a hang, the caller must choose a condition that also becomes true if the rank
 * `awaited` fails or finalizes, or if the window is revoked. */
#define HF_AWAIT_MEMBER(condition, awaited)                                                \
    do {                                                                                   \
        if (!(condition)) {                                                                \
            struct hf_member_wait member_wait_;                                            \
            hf_member_wait_init(&member_wait_, awaited);                                   \
            HF_WAIT_UNTIL(hf_member_watch(awaited) || (condition), &member_wait_.request); \
        }                                                                                  \
    } while (0)

/* These return the error class for a failed or finalized rank or a revoked window, and set the error's message. */
int hf_member_failure(const struct hf_member *member) HF_COLD;
int hf_win_revoked_error(void) HF_COLD;

/* Returns the error for a call made in the wrong epoch, normally MPI_ERR_RMA_SYNC. If the window is revoked or `member`
 * is dead (any rank, if it is NULL), it returns that error instead, since the failure may have kept the right epoch
 * from opening. */
int hf_wrong_epoch(struct hf_win *win, const struct hf_member *member, const char *detail) HF_COLD;

int hf_check_assertions(int assertions);

/* Closes the epoch that MPI_Win_fence opened, so that another kind of access epoch can start. Fails if operations were
 * issued since the fence. */
int hf_end_unused_fence(struct hf_win *win);

bool hf_win_has_dead(struct hf_win *win);

/* Returns and clears any error that the target `member` has reported for this process's operations. If the target has
 * failed or finalized, or the window is revoked, it returns the error for that instead. */
int hf_member_outcome(struct hf_member *member);

/* These complete the operations issued to one target, or to all targets, as MPI_Win_flush does. With `locally` they
 * complete them only at the origin, as MPI_Win_flush_local does. */
void hf_member_complete(struct hf_member *member, bool locally);
void hf_members_complete(struct hf_win *win, bool locally);

/* Releases this process's lock on `member`, or the place in line that it kept after being told that the lock's holder
 * died (claims.h). Call when leaving the window. */
void hf_member_give_up_lock(struct hf_member *member);

/* Makes progress once in every few calls. Call it from MPI calls that a program may repeat in a loop while it waits for
 * another rank to write to a window. */
void hf_rma_note_polling(void);
