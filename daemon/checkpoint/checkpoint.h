/* Checkpoints, which the daemons keep so that they outlive any rank.
 *
 * A rank hands its part to its daemon, which has it copied to the next hosts. When all parts are held, a request
 * commits them, and so every daemon has the same versions and knows who holds each part. The version before is dropped
 * when that decision is confirmed. After a node's loss, the hosts next in line fetch
 * what it held. */
#pragma once

#include "daemon/job/job.h"
#include "proto/loop/stream.h"

/* Answers a process on its stream. Returns false if the request is malformed. */
bool hf_checkpoints_serve(struct hf_job *job, uint32_t proc, struct hf_stream *stream,
                          const Hf__CheckpointRequest *request);

/* Call when any decision has been confirmed. */
void hf_checkpoints_confirmed(struct hf_job *job);

/* Call when the record has taken the note. */
void hf_checkpoints_held(struct hf_job *job, const Hf__PartNote *note);
void hf_checkpoints_receive(struct hf_job *job, uint64_t from, const Hf__PartNote *note);
void hf_checkpoints_view_changed(struct hf_job *job);
void hf_checkpoints_tick(struct hf_job *job);

/* The fewest live nodes that hold any part of the newest versions, or -1 if there is no version. */
int hf_checkpoints_fewest_copies(const struct hf_job *job);

/* Whether this node is still writing to the checkpoint directory. */
bool hf_checkpoints_are_saving(const struct hf_job *job);

void hf_checkpoints_release(struct hf_job *job);
