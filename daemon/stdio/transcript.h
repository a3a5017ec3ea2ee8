/* The end of a job's output, which every daemon keeps, so that any can show it and a node's loss takes little with it.
 * Each node publishes its ranks' output in batches. Of a flood it publishes only the end of each batch, so the links
 * between daemons stay free for heartbeats. */
#pragma once

#include "daemon/job/job.h"

/* From a rank on this node. */
void hf_transcript_add(struct hf_job *job, const Hf__Output *output);

/* Publishes what is waiting. Call when the job's ranks here have exited. */
void hf_transcript_flush(struct hf_job *job);

void hf_transcript_apply(struct hf_job *job, uint64_t node, const Hf__Transcript *batch);

/* Sends what is kept and the job's events, in the order of their times. */
void hf_transcript_replay(const struct hf_job *job, struct hf_sink *sink);

/* Whether some of the output is not kept. */
bool hf_transcript_is_cut(const struct hf_job *job);

/* Drops a finished job's output from this daemon's memory, unless it is short. */
void hf_transcript_shed(struct hf_job *job);

void hf_transcript_free(struct hf_job *job);
