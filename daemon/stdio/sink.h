/* Manages a job's sink, which receives the job's output, events and exit status. If mpiexec vanishes, its job is
 * cancelled. But if mpiexec's whole node is lost, and mpiexec does not reconnect through another node, the job is
 * detached. A detached job's output goes to a file. The submitter's node writes the file, and another node takes over
 * if that one is lost. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

enum { HF_REATTACH_WAIT_MS = 1000 };

/* Makes `sink`, which is on this node, the job's sink. The job's events and unacknowledged output are then sent to
 * it. */
void hf_sink_attach(struct hf_job *job, struct hf_sink *sink);
void hf_sink_detach(struct hf_job *job, const struct hf_sink *sink);

/* Drops the attached client, such as mpiexec, because it may have been lost with its node. Unless a client attaches
 * within HF_REATTACH_WAIT_MS, the output then goes to the job's output file. */
void hf_sink_await_client(struct hf_job *job);

/* Makes the job's output file its sink, written by this node. It is for a job with no mpiexec attached. */
void hf_sink_go_unattended(struct hf_job *job);

/* Sends a reply to the job's sink, or drops it if the sink is not on this node. */
void hf_sink_send(struct hf_job *job, const Hf__Reply *reply);

/* Sends this to the sink, wherever it is, if the job's user has a terminal to see it on. */
void hf_sink_tell_progress(struct hf_job *job, Hf__Progress *progress);

/* Tells `node` that the sink has its output up to message number `sequence`, so that the node can free its copy. */
void hf_sink_took(struct hf_job *job, uint64_t node, uint64_t sequence);

/* If some of the job's output has gone to a file, tells the attached client the file's name. */
void hf_sink_tell_of_log(struct hf_job *job);

void hf_sink_moved(struct hf_job *job);
void hf_sink_view_changed(struct hf_job *job);
void hf_sink_finished(struct hf_job *job);

/* The first is for a job's timers. The second, for a client or a log, says whether that is the job's sink. */
void hf_sink_serialize(struct hf_archive *archive, struct hf_job *job);
void hf_sink_serialize_use(struct hf_archive *archive, uint64_t id, struct hf_sink *sink);
