/* Windows. Here a "member" is a rank of the window's group. An origin accesses a member's memory directly if it is the
 * origin's own, or if the library allocated it on the same node. Otherwise it sends messages, which the member's
 * process applies (wire.h). The method for a given member never changes, which keeps accumulates in order. */
#pragma once

#include "libmpi/core/communicator.h"
#include "libmpi/core/info.h"
#include "libmpi/message/pull.h"
#include "proto/base/buffer.h"
#include "proto/base/map.h"
#include "proto/layout/window.h"

struct hf_region {
    char *base;
    size_t size;
};

struct hf_regions {
    void *by_address; /* a tree for tsearch */
    struct hf_list in_order;
    size_t count;
    struct hf_region *listed; /* what hf_win_regions last returned, unless there has been a change since */
};

/* Kinds of lock request. MPI_Win_lock_all uses the two _ALL kinds; HF_TRY_ALL is refused if it would have to wait. */
enum hf_claim_kind { HF_WANT_SHARED, HF_WANT_EXCLUSIVE, HF_WANT_ALL, HF_TRY_ALL };

/* A request to lock a target on this node: this process's own, or one that it makes for an origin on another node. */
struct hf_claim {
    struct hf_list waiting;
    struct hf_member *claimant, *target;
    enum hf_claim_kind kind;
    uint32_t told_of; /* 1 + the rank of the last dead lock holder that was reported to the claimant */
    bool reserved;    /* keeps its place in line after being told that a holder died (claims.h) */
    bool repairing;   /* holds the exclusive lock after a holder died; the unlock clears `died_writing` */
};

/* Which puts and accumulates a target has not yet acknowledged: none; only ones whose data was copied, so that the
 * program's buffers are free; or some that are sent straight from the program's buffers. */
enum hf_unconfirmed { HF_NOTHING, HF_COPIED_DATA, HF_LENT_DATA };

enum hf_lock_state { HF_UNLOCKED, HF_LOCKING, HF_LOCKED, HF_LOCKED_UNCHECKED };

struct hf_member {
    char *base;
    size_t direct_bytes; /* `size` if this process can access the rank's memory directly at `base`, else 0 */
    MPI_Aint size, disp_unit;
    struct hf_locks *locks; /* NULL if the rank is on another node */
    struct hf_win *win;
    struct hf_peer *peer;
    int rank;
    uint32_t mailbox;
    bool direct;
    bool leaving; /* the rank has left the window after a failure */
    struct hf_member *next, *same_bucket;

    /* State for when this rank is the target of this process's operations. */
    bool open;        /* a lock or MPI_Win_start epoch allows access to this rank */
    bool lock_broken; /* this process was told that the lock's holder died, and may still be in line */
    enum hf_lock_state lock;
    uint32_t lock_reply;
    struct hf_claim own_claim;
    uint32_t posts;
    enum hf_unconfirmed unconfirmed;
    int error; /* an operation's error, kept for the call that completes it */
    struct hf_buffer batch;
    struct hf_list held, fetches;
    struct hf_readable readable;
    /* `asked` counts the operations issued that need an answer (gets, flushes, locks), and `answered` those answered.
     * `bulk_asked` is the value of `asked` just after the last one whose result is too long to copy
     * (hf_inline_bytes). */
    uint64_t asked, answered, bulk_asked;
    /* For rdma.h. `repeat_asked` is the value of `asked` after the last operation that had to be sent again. */
    struct hf_list accesses;
    struct hf_remote_key *key;
    uint64_t key_epoch, repeat_asked;

    /* State for when this rank is the origin, and this process the target. */
    uint32_t completes;
    bool has_own_key; /* it has been given the key to this process's window */
    struct hf_claim guest_claim;
    struct hf_arriving *arriving;
};

/* Consecutive ranks with the same window size and displacement unit. Most windows have one or two such runs. */
struct hf_part_run {
    int first_rank;
    MPI_Aint size, disp_unit;
};

/* A rank of the window that is on this node. The window's shared memory has a table of these, sorted by rank. */
struct hf_local_member {
    int rank;
    uint32_t mailbox;
    uint64_t offset; /* where the rank's window starts in the shared memory, or 0 if it is not there */
    struct hf_readable readable;
};

/* The group of an MPI_Win_start or MPI_Win_post epoch. */
struct hf_epoch {
    bool open;
    int count;
    int *ranks;
};

/* What a window's ranks on one node share with each other and with their daemon. */
struct hf_shared_memory {
    char *base;
    size_t bytes;
    uint64_t key; /* the daemon's name for it: the context of the first window that used it */
};

enum hf_fence_state { HF_FENCE_CLOSED, HF_FENCE_OPEN, HF_FENCE_USED };

struct hf_win {
    struct hf_object object;
    int peer_count;
    enum hf_fence_state fence;
    struct hf_member *self, **buckets; /* this process's own entry, and the hash table of entries by rank */
    unsigned bucket_mask;
    bool all_direct, has_progress_thread, locked_all, closed;
    int locks_held;
    /* The number of MPIX_Win_icheckpoint calls for which some rank may not have copied its window yet. New one-sided
     * operations wait until it is 0. */
    int checkpoints_copying;
    struct hf_epoch access, exposure;

    /* A private duplicate of the program's communicator. Its context id identifies the window, and revoking it revokes
     * the window. */
    struct hf_comm *comm;
    struct hf_shared_memory memory;
    const struct hf_local_member *locals;
    struct hf_part_run *part_runs;
    size_t local_count, part_run_count;
    struct hf_member *newest_member;
    int member_count; /* how many ranks have an hf_member */
    struct hf_regions regions;
    struct hf_registration *registration; /* with the fabric, once an origin has asked for that */
    struct hf_list borrowing_sends;
    size_t backlog_bytes;
    /* A rank that reads the window with process_vm_readv checks this value, to be sure that the window is still open.
     * It is 0 once the window is closed. */
    _Atomic uint64_t token;

    int flavor, model, narrow_disp_unit;
    struct hf_info *hints;
    char name[MPI_MAX_OBJECT_NAME];
};

/* Returns this process's memory in the window. That is one region, except in a dynamic window, whose regions are listed
 * in the order in which they were attached. */
const struct hf_region *hf_win_regions(struct hf_win *win, size_t *count);

static inline bool hf_win_is_allocated(const struct hf_win *win)
{
    return win->flavor == MPI_WIN_FLAVOR_ALLOCATE || win->flavor == MPI_WIN_FLAVOR_SHARED;
}

static inline bool hf_win_is_revoked(const struct hf_win *win)
{
    return win->comm->p2p->revoked;
}

/* The window with this context id, or NULL if it is not open in this process. */
struct hf_win *hf_win_find(uint64_t context);

/* Creates a window of any flavor. For MPI_Win_create, `base` is the program's memory. For the flavors that allocate, it
 * is `baseptr`, which receives the new memory's address. */
int hf_win_make(int flavor, void *base, MPI_Aint size, MPI_Aint disp_unit, const struct hf_info *info,
                struct hf_comm *comm, struct hf_win **made);
int hf_win_free(struct hf_win **freed);

/* For finalizing: closes the windows that the program did not free, without waiting for other ranks. */
void hf_windows_abandon(void);

/* The open windows, by context. */
const struct hf_map *hf_windows_all(void);
