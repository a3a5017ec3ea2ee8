/* Checkpoints, which the daemons keep so that they outlive any rank.
 *
 * A rank hands its part to its daemon, which has it copied to the job's next nodes. When all parts are stored, a job
 * request commits them, so every daemon has the same versions and knows who holds each part. The previous version is
 * dropped when that decision is confirmed. After a node's loss, the next nodes fetch new copies of what it held. */
#pragma once

#include "daemon/job/job.h"
#include "proto/loop/stream.h"

/* Answers a rank's checkpoint request on `stream`. Returns false if the request is malformed. */
bool hf_checkpoints_serve(struct hf_job *job, uint32_t proc, struct hf_stream *stream,
                          const Hf__CheckpointRequest *request);

/* Call when any of the coordinator's decisions for the job has been confirmed. */
void hf_checkpoints_confirmed(struct hf_job *job);

/* Call when the record has applied a `held` fact, which says that a node has a new copy of a part. */
void hf_checkpoints_held(struct hf_job *job, const Hf__PartNote *note);
void hf_checkpoints_receive(struct hf_job *job, uint64_t from, const Hf__PartNote *note);
void hf_checkpoints_view_changed(struct hf_job *job);
void hf_checkpoints_tick(struct hf_job *job);

/* The number of live copies of the least replicated part in the newest versions, or -1 if there is no version. */
int hf_checkpoints_fewest_copies(const struct hf_job *job);

/* Whether this node is still writing to the checkpoint directory. */
bool hf_checkpoints_are_saving(const struct hf_job *job);

void hf_checkpoints_release(struct hf_job *job);
