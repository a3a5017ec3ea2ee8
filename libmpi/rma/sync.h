/* What the synchronisation calls share: waiting for a member, completing operations, and saying what went wrong. */
#pragma once

#include "libmpi/ft/ft.h"
#include "libmpi/progress/progress.h"
#include "libmpi/rma/members.h"

/* Whether nothing more can be done with the member. */
static inline bool hf_member_is_cut_off(const struct hf_member *member)
{
    return member->peer->state || hf_win_is_revoked(member->win);
}

/* The class for such a member. */
static inline int hf_member_fault(const struct hf_member *member)
{
    return hf_win_is_revoked(member->win) ? MPIX_ERR_REVOKED : MPIX_ERR_PROC_FAILED;
}

struct hf_member_wait {
    struct hf_request request;
    const struct hf_member *member;
};

void hf_member_wait_init(struct hf_member_wait *wait, const struct hf_member *member);

/* After a failure, a member may finalize without a word. Returns false. */
static inline bool hf_member_watch(const struct hf_member *member)
{
    if (HF_UNLIKELY(hf_state.faults_seen) && member != member->win->self)
        hf_peer_watch(member->peer);
    return false;
}

/* `condition` must come to hold if the member is cut off. */
#define HF_AWAIT_MEMBER(condition, awaited)                                                \
    do {                                                                                   \
        if (!(condition)) {                                                                \
            struct hf_member_wait member_wait_;                                            \
            hf_member_wait_init(&member_wait_, awaited);                                   \
            HF_WAIT_UNTIL(hf_member_watch(awaited) || (condition), &member_wait_.request); \
        }                                                                                  \
    } while (0)

/* Each adds the detail to its error. */
int hf_member_failure(const struct hf_member *member) HF_COLD;
int hf_win_revoked_error(void) HF_COLD;

/* For a call made in the wrong epoch. An earlier call may have failed to open the right one, so a revoke, or the death
 * of `member` or with NULL of any, is reported instead. */
int hf_wrong_epoch(struct hf_win *win, const struct hf_member *member, const char *detail) HF_COLD;

int hf_check_assertions(int assertions);

/* For a call that starts another kind of access epoch, which ends a fence's if that was not used. */
int hf_end_unused_fence(struct hf_win *win);

bool hf_win_has_dead(struct hf_win *win);

/* Takes the error of the member's completed operations, or gives that of its being cut off. */
int hf_member_outcome(struct hf_member *member);

/* Completes what was issued to one member, or to all: at the target, or with `locally` here. */
void hf_member_complete(struct hf_member *member, bool locally);
void hf_members_complete(struct hf_win *win, bool locally);

/* For leaving the window: lets go of the member's lock, whether it is held or reserved. */
void hf_member_give_up_lock(struct hf_member *member);

/* For a call that a program repeats while it waits for another to write to a window. */
void hf_rma_note_polling(void);
