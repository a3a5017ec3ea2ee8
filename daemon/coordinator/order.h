/* Makes every daemon apply certain changes to a job in the same order: launches (which take the next process ids),
 * published names, and new versions of checkpoints. The causal order of ordinary facts is not enough for these.
 *
 * The coordinator, which is the oldest member, publishes decisions one at a time. It confirms each once every daemon of
 * the job has acknowledged it (daemon/protocol/rounds.h). Only then are the new processes started and the request
 * answered. As a result, a process id that any process has seen is never reused, and no daemon gets a message about a
 * process that is missing from its record.
 *
 * A new coordinator first collects from the other daemons any earlier decisions that it missed, and only then
 * decides. */
#pragma once

#include "daemon/coordinator/replica.h"
#include "proto/wire/archive.h"

struct hf_order *hf_order_new(void);
void hf_order_free(struct hf_order *order);

/* Whether this daemon's record of the job lets it rejoin, after an absence, a cluster that `coordinator` coordinates.
 * Returns false if the daemon has an unconfirmed decision that `coordinator` may have made differently meanwhile. */
bool hf_order_can_follow(const struct hf_replica *replica, uint64_t coordinator);

/* The decision that this daemon has broadcast but not yet applied, or NULL. */
const Hf__Decision *hf_order_in_flight(const struct hf_replica *replica);

void hf_order_note_applied(struct hf_replica *replica, uint64_t origin, const Hf__JobFact *fact);
void hf_order_round_completed(struct hf_replica *replica);

/* At the coordinator: makes or confirms the next decision. Call when the record or the view has changed. */
void hf_order_advance(struct hf_replica *replica);

void hf_order_serialize(struct hf_archive *archive, struct hf_order *order);
