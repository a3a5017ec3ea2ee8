/* One order for the changes to a job that cannot be left to causal order: launches, which take the next process ids,
 * published names, and the versions of checkpoints.
 *
 * The coordinator, which is the oldest member, publishes decisions one at a time. After each it asks for
 * acknowledgements, and confirms the decision when every member has it. Only then do its processes start and its answer
 * go out, so an id that any process has seen is never given again, and no daemon hears of a process before it knows it.
 *
 * A successor asks for acknowledgements before its first decision. A member that replies has the successor's view, and
 * takes no more from evicted daemons. So once all report the same last decision as the successor's, no older one is
 * still on its way. */
#pragma once

#include "daemon/record/job.h"

void hf_order_begin(struct hf_job *job, uint64_t creator);
void hf_order_free(struct hf_job *job);

/* Returns whether the fact was one of this protocol's. */
bool hf_order_apply(struct hf_job *job, uint64_t origin, const Hf__JobFact *fact);
void hf_order_present(struct hf_job *job, uint64_t node, const Hf__AckRound *reply);

/* NULL if the last decision has been confirmed. */
const Hf__Decision *hf_order_unconfirmed(const struct hf_job *job);

/* Whether this daemon has a decision that the others may lack. */
bool hf_order_is_deciding(const struct hf_job *job);

/* For a daemon that was absent: it asks for acknowledgements before it decides again. */
void hf_order_resign(struct hf_job *job);

/* Call when the record or the view has changed. */
void hf_order_advance(struct hf_job *job);
