/* Checkpoints, which the daemons keep so that they outlive any rank.
 *
 * A rank writes its part into memory that its daemon lends it, and other nodes fetch copies or shards of the part. When
 * all parts are stored, a job request commits them, so every daemon has the same versions and knows who holds each
 * part. The previous version is dropped when the commit is confirmed. When a node is lost, others replace its
 * copies. */
#pragma once

#include "daemon/job/job.h"
#include "proto/loop/stream.h"

void hf_checkpoints_start(void);

/* Answers a rank's checkpoint request on `stream`. Returns false if the request is malformed. */
bool hf_checkpoints_serve(struct hf_job *job, uint32_t proc, struct hf_stream *stream,
                          const Hf__CheckpointRequest *request);

/* Call when a process has exited, and so has let go of any part that it was writing or reading. */
void hf_checkpoints_end_loans(struct hf_job *job, uint32_t proc);

/* Call the first when a decision of the coordinator arrives for the job, and the second when it is confirmed. */
void hf_checkpoints_decided(struct hf_job *job);
void hf_checkpoints_confirmed(struct hf_job *job);

/* Call when the record has applied a `held` fact, which says that a node has a new copy of a part. */
void hf_checkpoints_held(struct hf_job *job, const Hf__PartNote *note);
void hf_checkpoints_receive(struct hf_job *job, uint64_t from, const Hf__PartNote *note);

/* Call when the view has changed, and when a node has announced that it is leaving. */
void hf_checkpoints_view_changed(struct hf_job *job);
void hf_checkpoints_tick(struct hf_job *job);

/* The number of live copies of the least replicated part in the newest versions, or -1 if there is no version. */
int hf_checkpoints_fewest_copies(const struct hf_job *job);

/* Call when the job's ranks on this node are ending. Starts to write what the checkpoint directory lacks, and returns
 * whether the job's end should wait for the writing. */
bool hf_checkpoints_are_saving(struct hf_job *job);

/* Says why this node is not getting its parts into the checkpoint directory, or returns NULL. The caller frees it. */
char *hf_checkpoints_storage_problem(const struct hf_job *job);

void hf_checkpoints_release(struct hf_job *job);
