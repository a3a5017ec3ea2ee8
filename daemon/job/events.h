/* The list of events: the newest failures, repairs and restarts, and the comings and goings of nodes.
 *
 * Every daemon has the list. A job's events are stored in its record, and each event of the cluster is broadcast as a
 * fact. So a daemon that joins gets the cluster's newest events, and the events of every job that still has a
 * record. */
#pragma once

#include "daemon/job/job.h"

/* The topic of the cluster's events. No job has this id. */
enum { HF_EVENTS_TOPIC = 0xe7e275 };

#define HF_ANY_READER ((uid_t)-1)

/* Broadcasts an event of the cluster to every daemon's list. Call it on one daemon only. `node` is a name, or NULL. */
void hf_events_publish(Hf__Event__Kind kind, const char *node, const char *format, ...) HF_PRINTF(3, 4);

/* Adds an event to this daemon's list only. Root and the uid `reader` may see it, or everyone with HF_ANY_READER. */
void hf_events_add(const Hf__Event *event, uid_t reader);

/* Calls `visit` for each event, oldest first. */
void hf_events_each(void (*visit)(void *data, const Hf__Event *event, uid_t reader), void *data);

void hf_events_apply(const Hf__Event *event);

/* At the coordinator: publishes an event for each node that has joined or gone. */
void hf_events_view_changed(void);
