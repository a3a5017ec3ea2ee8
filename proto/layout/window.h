/* The locks on one member's part of a window. They are in memory that its node's members and their daemon share.
 *
 * A member may die at any instruction, so each writes only its own claim and its own bit, and whoever clears up after
 * it need not know how far it got. Claims are served in the order of their tickets, so no one starves. The one
 * exception is a reservation that has expired, which a waiter ends by a single compare-and-swap. */
#pragma once

#include "proto/layout/control_block.h"

/* A claim is a ticket above these flags, or 0. A member whose bit is set and whose claim is 0 is drawing its ticket. */
enum { HF_CLAIM_EXCLUSIVE = 1, HF_CLAIM_HELD = 2, HF_CLAIM_RESERVED = 4, HF_CLAIM_TICKET = 8 };

/* Members are named by their rank plus one, and 0 is no one. */
struct hf_locks {
    _Alignas(HF_CACHE_PAIR) _Atomic uint32_t accumulator; /* who is accumulating, and a futex */
    _Atomic uint32_t accumulator_wanted;

    _Alignas(HF_CACHE_PAIR) _Atomic uint64_t tickets_drawn;
    _Atomic uint32_t died_writing;  /* died with the exclusive lock, and no one who was told has had it since */
    _Atomic uint32_t expired_after; /* the last such member after whose death a reservation expired */
    _Atomic uint64_t reserved_until_ms;
    /* A bit for each member that claims a shared lock, likewise for an exclusive one, and then the claims. */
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

/* A node's memory for a window starts with the locks of its members there, in the order of their ranks. */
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

/* Takes away all that a dead member holds or waits for. The caller wakes the others. */
void hf_locks_break(struct hf_locks *locks, uint32_t members, uint32_t rank);
