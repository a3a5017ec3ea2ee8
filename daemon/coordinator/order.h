/* One order for the changes to a job that cannot be left to causal order: launches, which take the next process ids,
 * published names, and the versions of checkpoints.
 *
 * The oldest member issues decisions, as facts, one at a time. After each it calls the roll, and confirms the decision
 * when every member has it. Only then do its processes start and its answer go out, so an id that any process has seen
 * is never given again, and no daemon hears of a process before it knows it.
 *
 * A successor calls the roll before its first decision. A member that replies has the successor's view, and takes no
 * more from evicted daemons. So once all report as many decisions as the successor has, no older one is still on its
 * way. */
#pragma once

#include "daemon/record/job.h"

void hf_order_begin(struct hf_job *job, uint64_t creator);
void hf_order_free(struct hf_job *job);

/* Returns whether the fact was one of this protocol's. */
bool hf_order_apply(struct hf_job *job, uint64_t origin, const Hf__JobFact *fact);
void hf_order_present(struct hf_job *job, uint64_t node, const Hf__AckRound *reply);

/* Whether this daemon has a decision that the others may lack. */
bool hf_order_is_deciding(const struct hf_job *job);

/* For a daemon that was absent: it calls the roll before it rules again. */
void hf_order_resign(struct hf_job *job);

/* Call when the record or the view has changed. */
void hf_order_advance(struct hf_job *job);
