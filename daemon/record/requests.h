/* What ranks ask of their job as a whole: spawns, repairs, names and commits. A request is a fact, so whichever daemon
 * is the coordinator can decide on it, and none goes missing when that daemon is lost. A spawn takes two decisions: one
 * launches it, and one answers it when each process has reached its daemon, has died, or has turned out not to be
 * runnable.
 *
 * Several processes may make requests with one id, and daemons may see those in different orders. A decision names the
 * one that it is on, and the others are dropped. */
#pragma once

#include "daemon/record/step.h"

/* Whether a request is complete, and names only processes that the record has. */
bool hf_request_is_well_formed(const Hf__Record *record, const Hf__JobRequest *request);

/* Whether a request with this id was decided recently. Older ones need not be remembered, since a duplicate arrives
 * within a round of the first. */
bool hf_request_was_decided(const Hf__Record *record, uint64_t id);

uint64_t hf_spawn_size(const Hf__Spawn *spawn);

/* These apply the facts of the same names. */
void hf_requests_add(Hf__Record *record, const Hf__JobRequest *request);
void hf_requests_arrived(struct hf_step *step, struct hf_proc proc, const char *problem);
void hf_requests_decide(struct hf_step *step, const Hf__Decision *decision);

/* Discards the unanswered requests, at a restart. */
void hf_requests_drop(Hf__Record *record);
