/* The list that `holdfast events` shows: the newest failures, repairs and restarts, and nodes that joined or left.
 *
 * Every daemon has the list. Each event of the cluster is broadcast as a fact. A job's events are stored in the job's
 * record, and a standing cluster's coordinator also broadcasts them, for the daemons that lack that record. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

/* The broadcast topics for the cluster's own events and for jobs' events. No job has these ids. */
enum { HF_EVENTS_TOPIC = 0xe7e275, HF_JOB_EVENTS_TOPIC };

#define HF_ANY_READER ((uid_t)-1)

/* Broadcasts an event of the cluster to every daemon's list. Call it on one daemon only. `node` is a name, or NULL. */
void hf_events_publish(Hf__Event__Kind kind, const char *node, const char *format, ...) HF_PRINTF(3, 4);

/* Adds an event from a job's record to the list. Root and the job's owner may see the event. */
void hf_events_add_recorded(const struct hf_job *job, const Hf__Event *event);

/* Calls `visit` for each event, oldest first. */
void hf_events_each(void (*visit)(void *data, const Hf__Event *event, uid_t reader), void *data);

void hf_events_apply(const Hf__JobFact *fact);

/* At the coordinator: publishes an event for each node that has joined or gone. */
void hf_events_view_changed(void);

void hf_events_serialize(struct hf_archive *archive);
