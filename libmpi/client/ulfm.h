/* Revokes and agreements, which the daemons carry out among a communicator's processes. The calls free `group`. */
#pragma once

#include "proto/base/procs.h"
#include "proto/layout/control_block.h"

struct hf_revocation {
    uint64_t context;
    /* Set if a rank abandoned its collectives after a failure, instead of calling MPIX_Comm_revoke. Then only the
     * collectives with sequence numbers from `first_collective` on fail, and other operations go on. */
    bool collectives_only;
    uint64_t first_collective;
    /* For each persistent collective, the id (hf_run_id) of its last MPI_Start at the rank that abandoned its
     * collectives. That operation may still finish; only later starts of the same collective fail. */
    const uint64_t *spared_runs;
    size_t spared_count;
};

void hf_daemon_revoke(const struct hf_revocation *revocation, struct hf_runs group);
void hf_daemon_on_revoked(void (*handler)(const struct hf_revocation *revocation));

/* One process's contribution to an agreement, or the decision, which combines them all. */
struct hf_vote {
    uint64_t context, sequence;   /* together, these identify the agreement */
    uint64_t cleared_bits;        /* the bits that are 0 in the `flag` of any contributor to MPIX_Comm_agree */
    uint64_t new_context;         /* the greatest context id proposed */
    struct hf_procs failed;       /* failures known to any contributor */
    struct hf_procs acknowledged; /* failures acknowledged by every contributor */
    /* Only in a decision: the processes that died (`absent`) or finalized (`departed`) without contributing. */
    struct hf_procs absent, departed;
};

/* Sends this process's contribution to an agreement. A decision follows, even if other processes die. */
void hf_daemon_contribute(const struct hf_vote *contribution, struct hf_runs group);
void hf_daemon_on_decided(void (*handler)(const struct hf_vote *decision));

/* Leaves the result of a settled agreement in a free slot of the mailbox. Returns false if a notice is unread. */
bool hf_daemon_offer_settled(unsigned slot, const struct hf_settled *result);

/* Frees the slot. Returns whether it had a result that the daemon had not taken. */
bool hf_daemon_withdraw_settled(unsigned slot);
void hf_daemon_send_settled(const struct hf_settled *result);

/* Returns a checksum of the agreement decisions that this process has received, by which a snapshot tests that none is
 * in flight. The results of all the processes in `running` add up to 0 if each decision has reached either all of its
 * group or none of it. */
uint64_t hf_daemon_decision_balance(struct hf_runs running);
