#include "proto/layout/window.h"

void hf_locks_break(struct hf_locks *locks, uint32_t members, uint32_t rank)
{
    _Atomic uint64_t *claim = &hf_locks_claims(locks, members)[rank];
    uint64_t bit = (uint64_t)1 << rank % 64;
    if (*claim % HF_CLAIM_TICKET == (HF_CLAIM_EXCLUSIVE | HF_CLAIM_HELD))
        locks->died_writing = rank + 1;
    *claim = 0;
    hf_locks_bitmap(locks, members, false)[rank / 64] &= ~bit;
    hf_locks_bitmap(locks, members, true)[rank / 64] &= ~bit;
    if (atomic_compare_exchange_strong(&locks->accumulator, &(uint32_t){rank + 1}, 0))
        hf_futex_wake(&locks->accumulator);
}
