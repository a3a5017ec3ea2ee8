/* A one-sided operation, and applying it to window memory that is mapped in this process. */
#pragma once

#include "libmpi/coll/op.h"
#include "libmpi/rma/window.h"

/* The kinds of entry that an origin sends to a target (struct hf_record in wire.h): the one-sided operations, followed
 * by the synchronisation messages. */
enum hf_rma_kind {
    HF_RMA_PUT,
    HF_RMA_ACCUMULATE,
    /* The kinds from here through HF_RMA_LOCK are called fetches: the target sends an answer to each. */
    HF_RMA_GET,
    HF_RMA_GET_ACCUMULATE,
    HF_RMA_COMPARE_AND_SWAP,
    HF_RMA_FLUSH,
    HF_RMA_LOCK,
    HF_RMA_UNLOCK,
    HF_RMA_POST,
    HF_RMA_COMPLETE,
    HF_RMA_LEAVE,
    HF_RMA_ASK_FOR_KEY,
};

static inline bool hf_rma_is_fetch(enum hf_rma_kind kind)
{
    return kind >= HF_RMA_GET && kind <= HF_RMA_LOCK;
}

enum {
    HF_LARGEST_ELEMENT = 32,
    /* The most bytes to accumulate in one hold of the target's accumulate lock. Longer operations release it in
     * between. */
    HF_PIECE_BYTES = 64 * HF_KIB,
};

struct hf_operation {
    enum hf_rma_kind kind;
    struct hf_cursor target; /* the bytes to access; `base` is an offset into the target's window */
    /* The origin's data. It may be shorter than `target`, and is empty for MPI_NO_OP. For compare-and-swap, it has the
     * new value and then the expected one. */
    struct hf_cursor source;
    struct hf_cursor result;
    const struct hf_op *op;
    const struct hf_datatype *element;
};

/* Turns an operation's `target` from offsets into `member`'s window to addresses in this process. */
static inline struct hf_cursor hf_target_in_memory(const struct hf_member *member, struct hf_cursor target)
{
    target.base = hf_offset(member->base, (intptr_t)target.base);
    return hf_cursor_anywhere(target);
}

/* Applies the operation to `member`'s window, which must be mapped in this process. The caller must have checked that
 * the access lies inside the window (hf_member_covers). This modifies `*operation`, so it cannot be applied again. */
void hf_operation_apply(struct hf_member *member, struct hf_operation *operation);

/* Does a compare-and-swap on `target`, under `member`'s accumulate lock, and stores the old value in `result`. `values`
 * holds the new value followed by the expected one. Returns whether it swapped. */
bool hf_compare_and_swap_at(const struct hf_member *member, char *target, const char *values, void *result,
                            size_t size);

static inline bool hf_op_is(const struct hf_op *op, MPI_Op handle)
{
    return op->object.predefined == (int)(uintptr_t)handle;
}

/* Each target has an "accumulator" lock, which makes the accumulates on it atomic. The lock is held only for a bounded
 * amount of work, never while waiting, and the daemon releases it if its holder dies. */
void hf_accumulator_await(struct hf_locks *locks, uint32_t name) HF_COLD;
void hf_accumulator_hand_over(struct hf_locks *locks) HF_COLD;

static inline void hf_accumulator_take(const struct hf_member *member)
{
    uint32_t name = (uint32_t)member->win->comm->rank + 1;
    if (HF_UNLIKELY(!atomic_compare_exchange_strong_explicit(&member->locks->accumulator, &(uint32_t){0}, name,
                                                             memory_order_acquire, memory_order_relaxed)))
        hf_accumulator_await(member->locks, name);
}

static inline void hf_accumulator_release(const struct hf_member *member)
{
    atomic_store_explicit(&member->locks->accumulator, 0, memory_order_release);
    if (HF_UNLIKELY(atomic_load_explicit(&member->locks->accumulator_wanted, memory_order_relaxed)))
        hf_accumulator_hand_over(member->locks);
}
