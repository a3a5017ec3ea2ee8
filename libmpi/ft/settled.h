/* An agreement is "settled" at a rank that has learnt every member's contribution directly, without the daemons. If a
 * failure keeps another member from learning them, that one asks the daemons, who must give it the same result. So a
 * rank leaves its latest result for each group in its mailbox, where its daemon finds it even while the rank computes.
 */
#pragma once

#include "libmpi/client/ulfm.h"
#include "libmpi/core/communicator.h"

/* Whether `comm`'s agreements can be settled. All its ranks get the same answer. */
bool hf_comm_may_settle(struct hf_comm *comm);

/* Leaves `comm`'s agreements to the daemons. Call it at every rank. */
void hf_comm_never_settle(struct hf_comm *comm);

/* Returns what this rank adds to an agreement on `comm`. The bitwise or of all ranks' marks shows whether they all have
 * the group's last result, which is then of no more use. */
uint64_t hf_settled_mark(struct hf_comm *comm);

/* Keeps a result. `own_mark` is what hf_settled_mark gave, and `all_marks` the or of all ranks'. */
void hf_settled_keep(struct hf_comm *comm, const struct hf_vote *result, uint64_t own_mark, uint64_t all_marks);

/* Sends the results to the daemon, in a restored process, whose mailbox is new. */
void hf_settled_hand_over_all(void);
