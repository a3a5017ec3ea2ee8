/* Claiming the locks in proto/window.h. The reply to this process's own claim goes to its target's `lock_reply`, and
 * the reply to a guest's is sent to it. */
#pragma once

#include "libmpi/rma/window.h"

/* Any other reply is the rank, plus one, of a member that died with the exclusive lock. That lock is not granted. */
#define HF_LOCK_GRANTED 0u
#define HF_LOCK_REFUSED (UINT32_MAX - 1)
#define HF_LOCK_PENDING UINT32_MAX

/* A claim that is not `patient` is refused if it would have to wait. */
void hf_claim_make(struct hf_claim *claim, bool exclusive, bool patient);

/* Whether it is held, waiting or neither. */
void hf_claim_release(struct hf_claim *claim);

/* For a guest's claim, once the guest is dead and all that it sent has been applied. */
void hf_claim_break(struct hf_claim *claim);

/* Replies to the claims whose turn has come. Returns whether there were any. */
bool hf_claims_settle(void);
