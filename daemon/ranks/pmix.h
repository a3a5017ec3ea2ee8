/* The daemon's connection to a job's PMIx server on this node, which makes requests on behalf of the ranks here. The
 * server is a separate process, which the first rank starts, and which runs as the job's user. */
#pragma once

#include "daemon/job/job.h"
#include "proto/base/procs.h"
#include "proto/loop/stream.h"
#include "proto/wire/archive.h"

/* Accepts `stream` as the PMIx server's connection. Returns NULL on success, or the reason for refusing it. */
const char *hf_pmix_connect(struct hf_job *job, struct hf_stream *stream, pid_t server, bool starts_sequel);

/* The PMIx server's pid, or 0 if none is connected. */
pid_t hf_pmix_server(const struct hf_job *job);

void hf_pmix_receive(struct hf_job *job, const Hf__PmixNote *note);
void hf_pmix_tell_lost(struct hf_job *job, struct hf_runs lost);

/* Handles the server's pending messages. Call before reporting a rank's exit, since a pending message may say that the
 * rank finalized. */
void hf_pmix_drain(struct hf_job *job);

/* Closes the server's connection, which makes the server exit. Call when the job restarts or finishes. */
void hf_pmix_release(struct hf_job *job);

void hf_pmix_serialize(struct hf_archive *archive, struct hf_job *job);
