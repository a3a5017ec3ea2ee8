/* The locks on one target rank of a window. They are in memory that the window's ranks on the node share with their
 * daemon. Here a "member" is a rank of the window's group, and a "claim" is its lock request.
 *
 * A member may die at any instruction, so each writes only its own claim and its own bit in a bitmap. Whoever cleans up
 * after a dead member then need not know how far it got. Claims are granted in ticket order, so no one starves.
 *
 * If the holder of an exclusive lock dies, the next member in line gets an error instead of the lock. That member keeps
 * its place in line for a limited time, so that it can ask again: this is a "reservation". A waiter ends an expired one
 * by a compare-and-swap, which is the only write to another live member's claim. */
#pragma once

#include "proto/layout/control_block.h"

/* A claim is 0, or a ticket number times HF_CLAIM_TICKET plus these flags. A rank whose bitmap bit is set while its
 * claim is 0 is still drawing its ticket. */
enum { HF_CLAIM_EXCLUSIVE = 1, HF_CLAIM_HELD = 2, HF_CLAIM_RESERVED = 4, HF_CLAIM_TICKET = 8 };

/* A field that names a process holds its rank plus one, and 0 for none. */
struct hf_locks {
    _Alignas(HF_CACHE_PAIR) _Atomic uint32_t accumulator; /* the rank that is accumulating; also a futex */
    _Atomic uint32_t accumulator_wanted;

    _Alignas(HF_CACHE_PAIR) _Atomic uint64_t tickets_drawn;
    _Atomic uint32_t died_writing;  /* the rank that died with the exclusive lock, until a later holder clears it */
    _Atomic uint32_t expired_after; /* the dead holder after whose death a waiter last let its kept turn expire */
    _Atomic uint64_t reserved_until_ms;
    /* `words` holds three arrays: a bitmap of the ranks that request a shared lock, a bitmap of those that request an
     * exclusive lock, and each rank's claim. */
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

/* A node's memory for a window starts with an hf_locks for each of the window's ranks there, in rank order. */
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

/* Releases every lock that a dead rank holds or waits for. The caller wakes the other ranks. */
void hf_locks_break(struct hf_locks *locks, uint32_t members, uint32_t rank);
