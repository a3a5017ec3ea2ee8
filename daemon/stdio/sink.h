/* Where a job's output, events and status go. An mpiexec that vanishes cancels its job. If its whole node is lost,
 * and it does not come back through another, the job is detached. A detached job's output goes to a
 * file, which the submitter's node writes, and another after that node's loss. */
#pragma once

#include "daemon/job/job.h"

enum { HF_REATTACH_WAIT_MS = 1000 };

/* Makes `sink`, on this node, the job's sink, and has it sent the job's events and unacknowledged output. */
void hf_sink_attach(struct hf_job *job, struct hf_sink *sink);
void hf_sink_detach(struct hf_job *job, const struct hf_sink *sink);

/* Detaches a client that may have been lost with its node. Unless one attaches soon, output goes to the job's file. */
void hf_sink_await_client(struct hf_job *job);

/* Sends the output of a job that has no client to its output file. */
void hf_sink_go_unattended(struct hf_job *job);

/* Sends a reply to the job's sink, or drops it if the sink is not on this node. */
void hf_sink_send(struct hf_job *job, const Hf__Reply *reply);

/* Acknowledges the output of `node` up to `sequence`, so that the node need not keep it. */
void hf_sink_took(struct hf_job *job, uint64_t node, uint64_t sequence);

/* Tells a client that some of the output is in a file, if it is. */
void hf_sink_tell_of_log(struct hf_job *job);

void hf_sink_moved(struct hf_job *job);
void hf_sink_view_changed(struct hf_job *job);
void hf_sink_finished(struct hf_job *job);
