/* Facts that all of a job's nodes would publish alike: that their ranks have finalized or exited, that a communicator
 * is revoked, and so on. If each node of a large job broadcast those, every daemon's traffic would grow with the job.
 * So they go up the view's tree as *reports*, are merged on the way, and the coordinator publishes the result.
 *
 * A daemon passes a report about processes on when it has one for every process of that world below it, or after a
 * short wait. It passes any other on at once, unless it has seen the same. It keeps its own until the record has them,
 * and sends them again in each new view. Before it broadcasts any other fact it publishes them itself, so that none is
 * overtaken. Applying one of these facts twice therefore has to be harmless. */
#pragma once

#include "daemon/coordinator/replica.h"

struct hf_reports *hf_reports_new(void);
void hf_reports_free(struct hf_reports *reports);

/* Returns whether the fact is taken care of. If not, the caller broadcasts it. */
bool hf_reports_take(struct hf_replica *replica, const Hf__JobFact *fact);

/* For a daemon that is about to stop. */
void hf_reports_publish_own(struct hf_replica *replica);

/* Whether one of the job's latest revokes was of this context. */
bool hf_reports_show_revoked(const struct hf_replica *replica, uint64_t context);

void hf_reports_receive(struct hf_replica *replica, const Hf__Reports *message);
void hf_reports_note_applied(struct hf_replica *replica, const Hf__JobFact *fact);

/* Once the job has finished here, no report waits any more. */
void hf_reports_flush(struct hf_replica *replica);

void hf_reports_view_changed(struct hf_replica *replica);
void hf_reports_tick(struct hf_replica *replica);
