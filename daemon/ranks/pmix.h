/* A job's PMIx server on this node, as the daemon sees it: a connection that speaks for the ranks here. The server is
 * the user's process, and the first rank starts it. */
#pragma once

#include "daemon/job/job.h"
#include "proto/base/procs.h"
#include "proto/loop/stream.h"

/* Takes over the stream. Returns why not, or NULL. */
const char *hf_pmix_connect(struct hf_job *job, struct hf_stream *stream, pid_t server);

/* Its process, or 0. */
pid_t hf_pmix_server(const struct hf_job *job);

void hf_pmix_receive(struct hf_job *job, const Hf__PmixNote *note);
void hf_pmix_tell_lost(struct hf_job *job, struct hf_runs lost);

/* For when a rank has exited: what the server has said of it comes first. */
void hf_pmix_drain(struct hf_job *job);

/* Ends the server, for a restart or for good. */
void hf_pmix_release(struct hf_job *job);
