/* Granting window locks. A claim is a request for one of the ticket locks in proto/layout/window.h. The reply to this
 * process's own request is stored in `claim->target->lock_reply`. The reply to a guest, which is an origin on another
 * node, is sent to it in a frame.
 *
 * When a rank dies with the exclusive lock, the data may be half written, and the lock is "broken": all requests then
 * conflict. The first in line is refused with the dead rank's number, but keeps its ticket as a "reservation". The
 * others wait until that rank has locked again, which repairs the lock. If it dies or leaves the window, the next in
 * line is refused in the same way. If its reservation expires, each of the others is refused in turn. */
#pragma once

#include "libmpi/rma/window.h"

/* The replies to a lock request. HF_LOCK_REFUSED means that the lock is busy and the request may not wait. A value not
 * listed here means that a rank died with the exclusive lock, and is that rank plus 1. */
#define HF_LOCK_GRANTED 0u
#define HF_LOCK_REFUSED (UINT32_MAX - 1)
#define HF_LOCK_PENDING UINT32_MAX

void hf_claim_make(struct hf_claim *claim, enum hf_claim_kind kind);

/* Releases the lock if `claim` holds it, or gives up `claim`'s place in line. It is safe to call if there is
 * neither. */
void hf_claim_release(struct hf_claim *claim);

/* Drops a dead origin's lock or request. Call it only when all that the origin sent has been applied. */
void hf_claim_break(struct hf_claim *claim);

/* Replies to the lock requests whose turn has come. Returns whether there were any. */
bool hf_claims_settle(void);
