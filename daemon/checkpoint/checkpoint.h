/* Checkpoints, which the daemons keep so that they outlive any rank.
 *
 * A rank writes its part into memory that its daemon lends it, and other nodes fetch copies or shards of the part. When
 * all parts are stored, a job request commits them, so every daemon has the same versions and knows who holds each
 * part. The previous version is dropped once all of the job's daemons are known to have the commit. When a node is
 * lost, other nodes make new copies of the parts that it held. */
#pragma once

#include "daemon/job/job.h"
#include "proto/loop/stream.h"
#include "proto/wire/archive.h"

void hf_checkpoints_start(void);

/* Answers a rank's checkpoint request on `stream`. Returns false if the request is malformed. */
bool hf_checkpoints_serve(struct hf_job *job, uint32_t proc, struct hf_stream *stream,
                          const Hf__CheckpointRequest *request);

/* Releases the images that the process was writing or reading. Call it when the process has exited. */
void hf_checkpoints_end_loans(struct hf_job *job, uint32_t proc);

/* Call hf_checkpoints_decided when a decision of the coordinator arrives: it stops writing deleted checkpoints to disk.
 * Call hf_checkpoints_confirmed once all of the job's daemons are known to have the decision: it drops unused parts,
 * and starts to copy and save new versions. */
void hf_checkpoints_decided(struct hf_job *job);
void hf_checkpoints_confirmed(struct hf_job *job);

/* Fetches any copy or shard of the part that this node should now hold. Call it when the record has applied a `held`
 * fact, which says that some node has a new copy of the part. */
void hf_checkpoints_held(struct hf_job *job, const Hf__PartNote *note);
void hf_checkpoints_receive(struct hf_job *job, uint64_t from, const Hf__PartNote *note);

/* Replaces the copies and shards on lost or leaving nodes. Call it when the view changes or a node says it is
 * leaving. */
void hf_checkpoints_view_changed(struct hf_job *job);
void hf_checkpoints_tick(struct hf_job *job);

/* Returns the fewest node losses that could destroy the newest version of any of the job's checkpoints, or -1 if the
 * job has no checkpoint. Without parity, this is the number of copies of the least replicated part. */
int hf_checkpoints_fewest_copies(const struct hf_job *job);

/* Starts to write the parts that the checkpoint directory lacks, and returns whether the job's end should wait for the
 * writing. Call it when the job's ranks on this node are ending. */
bool hf_checkpoints_are_saving(struct hf_job *job);

/* Returns text that says why this node's writes to the checkpoint directory fail or stall, or NULL if they do not. The
 * caller frees the text. */
char *hf_checkpoints_storage_problem(const struct hf_job *job);

/* Whether this node has written all of its parts of the version `id` of the checkpoint. If a write has failed or hangs,
 * sets `*problem` to the reason. */
bool hf_checkpoints_have_saved(const struct hf_job *job, const char *name, uint64_t id, const char **problem);

void hf_checkpoints_release(struct hf_job *job);

/* The first is for what all jobs share, and must be loaded first. */
void hf_checkpoints_serialize(struct hf_archive *archive);
void hf_checkpoints_serialize_job(struct hf_archive *archive, struct hf_job *job);
