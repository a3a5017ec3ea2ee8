/* Claiming the locks in proto/layout/window.h. The reply to this process's own claim goes to its target's `lock_reply`,
 * and the reply to a guest's is sent to it.
 *
 * When a member dies with the exclusive lock, the lock is broken until a claimant that was told so has had it.
 * Meanwhile all claims conflict. The first is told, and keeps its place as a reservation, so the others wait for it to
 * lock again. If it dies or leaves the window, the next is told. If it takes too long, each is told in its turn. */
#pragma once

#include "libmpi/rma/window.h"

/* Any other reply is the rank, plus one, of a member that died with the exclusive lock. That lock is not granted. */
#define HF_LOCK_GRANTED 0u
#define HF_LOCK_REFUSED (UINT32_MAX - 1)
#define HF_LOCK_PENDING UINT32_MAX

void hf_claim_make(struct hf_claim *claim, enum hf_claim_kind kind);

/* Whether it is held, waiting, reserved or none of those. */
void hf_claim_release(struct hf_claim *claim);

/* For a guest's claim, once the guest is dead and all that it sent has been applied. */
void hf_claim_break(struct hf_claim *claim);

/* Replies to the claims whose turn has come. Returns whether there were any. */
bool hf_claims_settle(void);
