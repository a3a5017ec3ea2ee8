/* A total order for the changes to a job that cannot be left to causal order: launches, which take the next process
 * ids, published names, and the versions of checkpoints.
 *
 * The coordinator, which is the oldest member, publishes decisions one at a time. It confirms each when a round has
 * shown that every daemon of the job has it (daemon/protocol/rounds.h). Only then are the new processes started and the
 * request answered. As a result, a process id that any process has seen is never reused, and no daemon gets a message
 * about a process that is missing from its record.
 *
 * A new coordinator decides nothing until its first round has collected any earlier decisions that it had missed. */
#pragma once

#include "daemon/coordinator/replica.h"

struct hf_order *hf_order_new(void);
void hf_order_free(struct hf_order *order);

/* Whether this absent daemon may return under `coordinator`, as far as this job is concerned. It may not if it has an
 * unconfirmed decision, which `coordinator` may have made differently meanwhile. */
bool hf_order_can_follow(const struct hf_replica *replica, uint64_t coordinator);

/* The decision that this daemon has broadcast but not yet applied, or NULL. */
const Hf__Decision *hf_order_in_flight(const struct hf_replica *replica);

void hf_order_note_applied(struct hf_replica *replica, uint64_t origin, const Hf__JobFact *fact);
void hf_order_round_completed(struct hf_replica *replica);

/* At the coordinator: makes or confirms the next decision. Call when the record or the view has changed. */
void hf_order_advance(struct hf_replica *replica);
