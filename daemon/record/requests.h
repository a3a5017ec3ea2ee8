/* Job requests: the spawns, repairs, name operations and checkpoint commits that ranks ask for. A request is broadcast
 * as a fact, so whichever daemon is the coordinator can decide on it, and no request is lost with the coordinator. A
 * spawn takes two decisions. The first launches the processes. The second answers the request, once each process has
 * reached its daemon, has died, or has turned out not to be runnable.
 *
 * Several processes may make requests with the same id, and daemons may see those in different orders. A decision
 * therefore names the process whose request was chosen, and the other requests are dropped. */
#pragma once

#include "daemon/record/step.h"

/* Whether a request is complete, and names only processes that the record has. */
bool hf_request_is_well_formed(const Hf__Record *record, const Hf__JobRequest *request);

/* Whether a request with this id was decided recently. Older ids need not be remembered, since a duplicate arrives
 * within one acknowledgement round of the first request. */
bool hf_request_was_decided(const Hf__Record *record, uint64_t id);
void hf_requests_note_decided(Hf__Record *record, uint64_t id);
void hf_requests_forget_decided(Hf__Record *record);

uint64_t hf_spawn_size(const Hf__Spawn *spawn);

/* These apply the facts `job_request`, `arrived` and `decision` (proto/wire/job.proto) to the record. */
void hf_requests_add(Hf__Record *record, const Hf__JobRequest *request);
void hf_requests_arrived(struct hf_step *step, struct hf_proc proc, const char *problem);
void hf_requests_decide(struct hf_step *step, const Hf__Decision *decision);

/* Discards the unanswered requests, at a restart. */
void hf_requests_drop(Hf__Record *record);
