#include "libmpi/rma/members.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>

/* Empty hash buckets point to this instead of NULL, so that a lookup needs no NULL check before it compares the rank.
 * Its rank matches no real one. */
static struct hf_member no_member = {.rank = INT_MIN};

static void put_in_bucket(struct hf_win *win, struct hf_member *member)
{
    struct hf_member **bucket = &win->buckets[(unsigned)member->rank & win->bucket_mask];
    member->same_bucket = *bucket == &no_member ? NULL : *bucket;
    *bucket = member;
}

static void make_buckets(struct hf_win *win, unsigned count)
{
    win->buckets = hf_reallocate(win->buckets, count, sizeof *win->buckets);
    win->bucket_mask = count - 1;
    for (unsigned i = 0; i < count; i++)
        win->buckets[i] = &no_member;
    for (struct hf_member *member = win->self; member; member = member->next)
        put_in_bucket(win, member);
}

void hf_members_init(struct hf_win *win)
{
    enum { FIRST_BUCKETS = 16 };
    make_buckets(win, FIRST_BUCKETS);
    win->self = hf_member_add(win, win->comm->rank);
}

void hf_members_free(struct hf_win *win)
{
    for (struct hf_member *member = win->self, *next; member; member = next) {
        next = member->next;
        free(member);
    }
    free(win->buckets);
    free(win->part_runs);
}

void hf_members_note_part(struct hf_win *win, int rank, MPI_Aint size, MPI_Aint disp_unit)
{
    const struct hf_part_run *last = rank ? &win->part_runs[win->part_run_count - 1] : NULL;
    if (!last || last->size != size || last->disp_unit != disp_unit)
        *HF_APPEND(win->part_runs, win->part_run_count) = (struct hf_part_run){rank, size, disp_unit};
}

static const struct hf_part_run *part_run_of(const struct hf_win *win, int rank)
{
    size_t low = 0, high = win->part_run_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (win->part_runs[middle].first_rank <= rank)
            low = middle;
        else
            high = middle;
    }
    return &win->part_runs[low];
}

static int compare_rank(const void *rank, const void *local)
{
    return *(const int *)rank - ((const struct hf_local_member *)local)->rank;
}

const struct hf_local_member *hf_local_member_of(const struct hf_win *win, int rank)
{
    return win->memory.base ? bsearch(&rank, win->locals, win->local_count, sizeof *win->locals, compare_rank) : NULL;
}

void hf_member_locate(const struct hf_win *win, struct hf_member *member)
{
    const struct hf_part_run *run = part_run_of(win, member->rank);
    const struct hf_local_member *local = hf_local_member_of(win, member->rank);
    member->size = run->size;
    member->disp_unit = run->disp_unit;
    member->direct = member->rank == win->comm->rank || (local && hf_win_is_allocated(win));
    member->direct_bytes = member->direct ? (size_t)member->size : 0;
    if (!local)
        return;
    member->mailbox = local->mailbox;
    member->readable = local->readable;
    member->locks = hf_locks_at(win->memory.base, (uint32_t)win->peer_count, (size_t)(local - win->locals));
    if (local->offset)
        member->base = win->memory.base + local->offset;
}

struct hf_member *hf_member_add(struct hf_win *win, int rank)
{
    assert(rank >= 0 && rank < win->peer_count && !hf_member_find(win, rank));
    struct hf_member *member = hf_allocate(sizeof *member), *self = win->self ? win->self : member;
    /* If an MPI_Win_lock_all epoch is open, the new rank counts as locked with MPI_MODE_NOCHECK. The epoch is sure to
     * have that assertion: without it, MPI_Win_lock_all would already have added every rank. */
    *member = (struct hf_member){.win = win,
                                 .peer = hf_comm_peer(win->comm, rank),
                                 .rank = rank,
                                 .open = win->locked_all,
                                 .lock = win->locked_all ? HF_LOCKED_UNCHECKED : HF_UNLOCKED,
                                 .own_claim = {.claimant = self, .target = member},
                                 .guest_claim = {.claimant = member, .target = self}};
    hf_member_locate(win, member);
    hf_list_init(&member->own_claim.waiting);
    hf_list_init(&member->guest_claim.waiting);
    hf_list_init(&member->held);
    hf_list_init(&member->fetches);
    hf_list_init(&member->accesses);
    if (win->newest_member)
        win->newest_member->next = member;
    win->newest_member = member;
    put_in_bucket(win, member);
    /* Grow the hash table to keep it half empty, until it has a bucket for each rank. */
    unsigned buckets = win->bucket_mask + 1;
    if (2 * (unsigned)++win->member_count > buckets && buckets < (unsigned)win->peer_count)
        make_buckets(win, 2 * buckets);
    return member;
}

void hf_members_add_all(struct hf_win *win)
{
    for (int rank = 0; win->member_count < win->peer_count; rank++)
        hf_member_at(win, rank);
}
