/* A claim is a request for a lock in proto/layout/window.h. The reply to this process's own request goes to its
 * target's `lock_reply`. The reply to a guest, an origin on another node, is sent to the guest.
 *
 * When a rank dies with the exclusive lock, the lock is broken until a requester that was told so has held it.
 * Meanwhile all requests conflict. The first is told, and keeps its ticket as a reservation, so the others wait for it
 * to lock again. If it dies or leaves the window, the next is told. If it takes too long, each is told in its turn. */
#pragma once

#include "libmpi/rma/window.h"

/* Replies to a lock request. Any other value is a refusal: 1 + the rank that died with the exclusive lock. */
#define HF_LOCK_GRANTED 0u
#define HF_LOCK_REFUSED (UINT32_MAX - 1)
#define HF_LOCK_PENDING UINT32_MAX

void hf_claim_make(struct hf_claim *claim, enum hf_claim_kind kind);

/* Releases the lock or withdraws the request. It is safe whether `claim` is held, waiting, reserved or idle. */
void hf_claim_release(struct hf_claim *claim);

/* Drops a dead origin's lock or request. Call it only when all that the origin sent has been applied. */
void hf_claim_break(struct hf_claim *claim);

/* Replies to the lock requests whose turn has come. Returns whether there were any. */
bool hf_claims_settle(void);
