/* The transcript is the last few MiB of a job's output. Each daemon of the job keeps a copy, so that any of them can
 * show the output, and little is lost with a node. Each node publishes (broadcasts) its ranks' output in batches. If
 * output comes too fast, older output is skipped, so that the links between daemons stay free for heartbeats. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

/* Adds output from a rank on this node to the next batch. */
void hf_transcript_add(struct hf_job *job, const Hf__Output *output);

/* Broadcasts the next batch at once, without waiting for its timer. Call when the job's ranks here have exited. */
void hf_transcript_flush(struct hf_job *job);

void hf_transcript_apply(struct hf_job *job, uint64_t node, const Hf__Transcript *batch);

/* Sends `sink` the kept output and the job's events, in time order. */
void hf_transcript_replay(const struct hf_job *job, struct hf_sink *sink);

/* Whether some of the job's output has been dropped from the transcript. */
bool hf_transcript_is_cut(const struct hf_job *job);

/* Drops a finished job's output from this daemon's memory, unless the output is short enough to keep. */
void hf_transcript_shed(struct hf_job *job);

void hf_transcript_free(struct hf_job *job);

void hf_transcript_serialize(struct hf_archive *archive, struct hf_job *job);
