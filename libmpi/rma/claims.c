#include "libmpi/rma/claims.h"

#include "libmpi/progress/progress.h"
#include "libmpi/rma/members.h"
#include "libmpi/rma/wire.h"
#include "proto/base/crash_point.h"

enum { RESERVATION_MS = 5000 };

/* The ticket that puts a lock request at the very back of the line. A rank that is told that the lock's holder died
 * keeps its place in line for RESERVATION_MS. It then gets this ticket, so that no one waits for it any longer. */
#define LAST_TICKET (UINT64_MAX / HF_CLAIM_TICKET * HF_CLAIM_TICKET)

static struct hf_list waiting = HF_LIST_INIT(waiting);

static uint32_t size_of(const struct hf_claim *claim)
{
    return (uint32_t)claim->target->win->peer_count;
}

static _Atomic uint64_t *word_of(const struct hf_claim *claim, int rank)
{
    return &hf_locks_claims(claim->target->locks, size_of(claim))[rank];
}

static _Atomic uint64_t *bits_of(const struct hf_claim *claim, bool exclusive, unsigned rank)
{
    return &hf_locks_bitmap(claim->target->locks, size_of(claim), exclusive)[rank / 64];
}

static uint64_t bit_of(unsigned rank)
{
    return (uint64_t)1 << rank % 64;
}

/* Returns the first rank, from `rank` on, whose lock request conflicts with `claim`, or -1. Exclusive requests always
 * conflict, and shared ones do if `exclusive` is set. The rank that made `claim` is skipped. */
static inline int next_rival(const struct hf_claim *claim, bool exclusive, unsigned rank)
{
    unsigned own = (unsigned)claim->claimant->rank;
    for (; rank < size_of(claim); rank = (rank / 64 + 1) * 64) {
        /* Read the exclusive bitmap first, so that a request being downgraded to shared is not missed. */
        uint64_t bits = *bits_of(claim, true, rank);
        bits |= exclusive ? *bits_of(claim, false, rank) : 0;
        if (rank / 64 == own / 64)
            bits &= ~bit_of(own);
        if ((bits >>= rank % 64))
            return (int)rank + __builtin_ctzll(bits);
    }
    return -1;
}

/* Returns the mailbox of the process to wake when `rank`'s lock request may have its turn. If `rank` is on another
 * node, that process is the target, which waits in line on `rank`'s behalf. */
__attribute__((noinline)) static uint32_t mailbox_of_rival(const struct hf_claim *claim, int rank)
{
    const struct hf_local_member *local = hf_local_member_of(claim->target->win, rank);
    return local ? local->mailbox : claim->target->mailbox;
}

static void wake_rivals(const struct hf_claim *claim, bool exclusive)
{
    exclusive |= claim->target->locks->died_writing != 0;
    for (int rank = 0; (rank = next_rival(claim, exclusive, rank)) >= 0; rank++) {
        uint32_t mailbox = mailbox_of_rival(claim, rank);
        if (mailbox == hf_state.mailbox_index)
            hf_news = true;
        else
            hf_wake_mailbox(mailbox);
    }
}

static bool has_turn(const struct hf_claim *claim, bool exclusive)
{
    uint64_t own = *word_of(claim, claim->claimant->rank);
    /* It is this request's turn if no conflicting request has a lower ticket. One whose rank is still drawing its
     * ticket reads as 0, and so counts as lower. That rank wakes this process once it has the ticket. */
    for (int rank = 0; (rank = next_rival(claim, exclusive, rank)) >= 0; rank++)
        if (*word_of(claim, rank) < own)
            return false;
    return true;
}

static void withdraw(struct hf_claim *claim)
{
    int rank = claim->claimant->rank;
    uint64_t own = atomic_exchange(word_of(claim, rank), 0);
    hf_list_remove(&claim->waiting);
    HF_CRASH_POINT("lock.half_released");
    *bits_of(claim, own & HF_CLAIM_EXCLUSIVE, rank) &= ~bit_of(rank);
    wake_rivals(claim, own & HF_CLAIM_EXCLUSIVE);
}

static void reply(struct hf_claim *claim, uint32_t outcome)
{
    hf_list_remove(&claim->waiting);
    if (outcome == HF_LOCK_GRANTED)
        *word_of(claim, claim->claimant->rank) |= HF_CLAIM_HELD;
    else if (!claim->reserved)
        withdraw(claim);
    if (claim->claimant == claim->target->win->self)
        claim->target->lock_reply = outcome;
    else
        hf_target_answer_lock(claim->claimant, outcome);
}

/* Moves a rank to the back of the line if it was told that the lock's holder died, and has not locked again within
 * RESERVATION_MS. No timer is needed, since the ranks that wait behind it run this at least twice a second. */
static void end_expired_reservation(const struct hf_claim *claim, uint32_t dead)
{
    struct hf_locks *locks = claim->target->locks;
    for (int rank = 0; (rank = next_rival(claim, true, rank)) >= 0; rank++) {
        uint64_t word = *word_of(claim, rank);
        if (!(word & HF_CLAIM_RESERVED) || hf_now_ms() < locks->reserved_until_ms)
            continue;
        locks->expired_after = dead;
        atomic_compare_exchange_strong(word_of(claim, rank), &word, LAST_TICKET | (word & HF_CLAIM_EXCLUSIVE));
        wake_rivals(claim, true);
    }
}

static void tell(struct hf_claim *claim, uint32_t dead)
{
    struct hf_locks *locks = claim->target->locks;
    claim->told_of = dead;
    claim->reserved = locks->expired_after != dead;
    if (claim->reserved) {
        locks->reserved_until_ms = hf_now_ms() + RESERVATION_MS;
        *word_of(claim, claim->claimant->rank) |= HF_CLAIM_RESERVED;
    }
    reply(claim, dead);
}

static HF_COLD bool settle_broken(struct hf_claim *claim, uint32_t dead)
{
    /* Refuse MPI_Win_lock_all at once, and keep no place in line for it. That call fails for any death and names no
     * target, so its caller does not count as having been told that this lock's holder died. */
    if (claim->kind >= HF_WANT_ALL) {
        reply(claim, dead);
        return true;
    }
    end_expired_reservation(claim, dead);
    if (!has_turn(claim, true))
        return false;
    /* Read again which rank, if any, died with the exclusive lock, since an earlier request may have cleared that
     * record. Now that this request is first in line, no other can change it. */
    dead = claim->target->locks->died_writing;
    if (dead && claim->told_of != dead) {
        tell(claim, dead);
        return true;
    }
    /* Grant the lock. A shared request clears the record of the dead holder (`died_writing`) now, and an exclusive one
     * only at its unlock. Until then the record keeps all other ranks out. The ticket alone might not, since it may
     * date from an earlier request for a shared lock. */
    claim->repairing = dead && claim->kind == HF_WANT_EXCLUSIVE;
    if (dead && !claim->repairing) {
        claim->target->locks->died_writing = 0;
        wake_rivals(claim, true);
    }
    reply(claim, HF_LOCK_GRANTED);
    return true;
}

static bool settle(struct hf_claim *claim)
{
    /* Check the other requests first, and only then whether a holder died. A death is recorded before the dead holder's
     * request is removed, so in this order at least one of the two is seen. */
    bool turn = has_turn(claim, claim->kind == HF_WANT_EXCLUSIVE);
    uint32_t dead = claim->target->locks->died_writing;
    if (HF_UNLIKELY(dead))
        return settle_broken(claim, dead);
    if (turn)
        reply(claim, HF_LOCK_GRANTED);
    return turn;
}

bool hf_claims_settle(void)
{
    bool any = false;
    /* Restart from the head after each reply, since a reply may change the list. */
    for (struct hf_list *link = waiting.next; link != &waiting;) {
        bool settled = settle(HF_CONTAINER(link, struct hf_claim, waiting));
        link = settled ? waiting.next : link->next;
        any |= settled;
    }
    hf_news |= any;
    return any;
}

/* Reuses the place in line that a rank kept when it was told that the lock's holder died, now that the rank locks
 * again. Returns false if the place has expired, so that the request needs a new ticket. */
static HF_COLD bool take_up_reservation(struct hf_claim *claim)
{
    int rank = claim->claimant->rank;
    uint64_t word = atomic_fetch_and(word_of(claim, rank), ~(uint64_t)HF_CLAIM_RESERVED);
    claim->reserved = false;
    if (!(word & HF_CLAIM_RESERVED)) {
        withdraw(claim);
        return false;
    }
    if (word & HF_CLAIM_EXCLUSIVE && claim->kind != HF_WANT_EXCLUSIVE) {
        *bits_of(claim, false, rank) |= bit_of(rank);
        *word_of(claim, rank) &= ~(uint64_t)HF_CLAIM_EXCLUSIVE;
        *bits_of(claim, true, rank) &= ~bit_of(rank);
    }
    return true;
}

static void draw_ticket(struct hf_claim *claim, bool exclusive)
{
    int rank = claim->claimant->rank;
    *bits_of(claim, exclusive, rank) |= bit_of(rank);
    HF_CRASH_POINT("lock.drawing_ticket");
    *word_of(claim, rank) = ++claim->target->locks->tickets_drawn * HF_CLAIM_TICKET + exclusive * HF_CLAIM_EXCLUSIVE;
    HF_CRASH_POINT("lock.ticket_drawn");
    wake_rivals(claim, exclusive);
}

void hf_claim_make(struct hf_claim *claim, enum hf_claim_kind kind)
{
    claim->kind = kind;
    if (HF_LIKELY(!claim->reserved) || !take_up_reservation(claim))
        draw_ticket(claim, kind == HF_WANT_EXCLUSIVE);
    if (settle(claim))
        return;
    if (kind == HF_TRY_ALL)
        reply(claim, HF_LOCK_REFUSED);
    else
        hf_list_append(&waiting, &claim->waiting);
}

void hf_claim_release(struct hf_claim *claim)
{
    bool repaired = claim->repairing;
    claim->repairing = claim->reserved = false;
    if (HF_UNLIKELY(repaired))
        claim->target->locks->died_writing = 0;
    withdraw(claim);
    if (HF_UNLIKELY(repaired))
        wake_rivals(claim, true);
    hf_claims_settle();
}

void hf_claim_break(struct hf_claim *claim)
{
    hf_list_remove(&claim->waiting);
    hf_locks_break(claim->target->locks, size_of(claim), (uint32_t)claim->claimant->rank);
    wake_rivals(claim, true);
    hf_claims_settle();
}
