/* A job's record (proto/wire/record.proto) as a state machine. A fact changes the record, and gives effects, which the
 * caller then carries out. Nothing in this folder does I/O, reads a clock or has state of its own.
 *
 * Daemons get a job's facts in causal order, so two daemons may apply concurrent facts in different orders. They still
 * agree on what to do, and can differ only in which of several simultaneous failures they blame. */
#pragma once

#include "daemon/record/effects.h"
#include "daemon/record/procs.h"

/* Creates a job's record from its `created` fact, which the node `origin` published. The caller frees the record with
 * hf_message_free, and saves it with hf_message_encode. */
Hf__Record *hf_record_create(uint64_t id, uint64_t origin, const Hf__JobFact *fact, struct hf_effects *effects);

/* Decodes a saved record, and adds the effects that bring a daemon up to date with it. Returns NULL if the bytes are
 * not that job's record. */
Hf__Record *hf_record_load(uint64_t id, ProtobufCBinaryData saved, struct hf_effects *effects);

void hf_record_apply(Hf__Record *record, uint64_t origin, const Hf__JobFact *fact, struct hf_effects *effects);

/* Marks the job as finished if its processes, their children and their output are all done, and no restart is due. Call
 * it only after the pending effects have been carried out. */
void hf_record_finish_if_drained(Hf__Record *record, uint64_t time_ms, struct hf_effects *effects);

/* How long the job has run, without the time for which it was preempted. */
uint64_t hf_record_running_ms(const Hf__Record *record, uint64_t now_ms);

/* Returns the job's list of hosts, which the caller frees. */
Hf__HostList *hf_record_hosts(const Hf__Record *record);

/* Whether the job has been cancelled or has failed, although its ranks may still be in their grace period. */
static inline bool hf_record_is_ending(const Hf__Record *record)
{
    return record->in_grace || record->ending;
}

/* Whether a decoded record has this release's format, and all the parts that every record has. */
bool hf_record_is_whole(const Hf__Record *record);
