/* The MPI_Win_lock state of one target rank of a window. It is in memory that the window's ranks on the node share with
 * their daemon. Here a "member" is a rank of the window's group, and a "claim" is its lock request.
 *
 * A member may die at any instruction, so each writes only its own claim and its own bit in a bitmap. Whoever cleans up
 * after a dead member then need not know how far it got. Each claim draws a numbered ticket, and claims are granted in
 * ticket order, so no one starves.
 *
 * If the holder of an exclusive lock dies, the next member in line gets an error instead of the lock. That member keeps
 * its place in line for a limited time, so that it can ask again: this is a "reservation". Once the time is up, a
 * waiting member moves that claim to the back of the line with a compare-and-swap. No other write touches another live
 * member's claim. */
#pragma once

#include "proto/layout/control_block.h"

/* A rank's lock request is one word: its ticket number times HF_CLAIM_TICKET, plus these flags, or 0 for no request. If
 * the word is 0 but the rank's bit in a bitmap of requesters is set, the rank is still drawing its ticket. */
enum { HF_CLAIM_EXCLUSIVE = 1, HF_CLAIM_HELD = 2, HF_CLAIM_RESERVED = 4, HF_CLAIM_TICKET = 8 };

/* In this struct, a field that names a rank holds that rank plus one, so that 0 can mean none. */
struct hf_locks {
    /* A futex lock that makes accumulate operations atomic. It names the rank that holds it. */
    _Alignas(HF_CACHE_PAIR) _Atomic uint32_t accumulator;
    _Atomic uint32_t accumulator_wanted;

    _Alignas(HF_CACHE_PAIR) _Atomic uint64_t tickets_drawn;
    _Atomic uint32_t died_writing; /* the rank that died holding the exclusive lock; a later holder clears this */
    /* A rank that died holding the exclusive lock. It is set once a waiter has got the error for that death and has not
     * asked for the lock again in time. Later waiters that get the same error then lose their place in line at once. */
    _Atomic uint32_t expired_after;
    _Atomic uint64_t reserved_until_ms;
    _Atomic uint64_t context; /* of the window that the target has open in this memory, or 0 */
    /* `words` holds three arrays: a bitmap of the ranks that request a shared lock, a bitmap of those that request an
     * exclusive lock, and a word for each rank's request (its ticket and HF_CLAIM_ flags). */
    _Atomic uint64_t words[];
};

static inline size_t hf_locks_bitmap_words(uint32_t members)
{
    return ((size_t)members + 63) / 64;
}

static inline size_t hf_locks_bytes(uint32_t members)
{
    size_t bytes = offsetof(struct hf_locks, words) + (2 * hf_locks_bitmap_words(members) + members) * sizeof(uint64_t);
    return (bytes + HF_CACHE_PAIR - 1) / HF_CACHE_PAIR * HF_CACHE_PAIR;
}

/* Returns the locks of the window's `index`th rank on this node. The window's shared `memory` starts with an hf_locks
 * for each of those ranks, in rank order. */
static inline struct hf_locks *hf_locks_at(void *memory, uint32_t members, size_t index)
{
    return (struct hf_locks *)((char *)memory + index * hf_locks_bytes(members));
}

static inline _Atomic uint64_t *hf_locks_bitmap(struct hf_locks *locks, uint32_t members, bool exclusive)
{
    return locks->words + exclusive * hf_locks_bitmap_words(members);
}

static inline _Atomic uint64_t *hf_locks_claims(struct hf_locks *locks, uint32_t members)
{
    return locks->words + 2 * hf_locks_bitmap_words(members);
}

/* Releases every lock in `locks` that the dead `rank` holds, and withdraws its requests. The caller must wake the ranks
 * that wait. */
void hf_locks_break(struct hf_locks *locks, uint32_t members, uint32_t rank);
