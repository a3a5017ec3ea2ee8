/* Checkpoints, which the daemons keep so that they outlive any rank.
 *
 * A rank hands its part to its daemon, which has it copied to the next hosts. When all parts are held, a request
 * commits them, and so every daemon has the same versions and knows who holds each part. The version before is dropped
 * when that decision is confirmed, and the record forgets its commit. After a node's loss, the hosts next in line fetch
 * what it held. */
#pragma once

#include "daemon/ranks/rank.h"
#include "rank.pb-c.h"

void hf_checkpoints_serve(struct hf_rank *rank, const Hf__CheckpointRequest *request);

/* For a request to commit: fills in the answer's version, or returns a refusal that the caller frees. */
char *hf_checkpoints_decide(const struct hf_job *job, const Hf__JobRequest *job_request, Hf__Answer *answer);

/* The request must last as long as the version. */
void hf_checkpoints_commit(struct hf_job *job, const Hf__JobRequest *job_request, uint64_t number);

/* Call when any decision has been confirmed. */
void hf_checkpoints_confirmed(struct hf_job *job);

void hf_checkpoints_held(struct hf_job *job, uint64_t node, const Hf__PartNote *note);
void hf_checkpoints_receive(struct hf_job *job, uint64_t from, const Hf__PartNote *note);
void hf_checkpoints_view_changed(struct hf_job *job);
void hf_checkpoints_tick(struct hf_job *job);

/* The fewest live nodes that hold any part of the newest versions, or -1 if there is no version. */
int hf_checkpoints_fewest_copies(const struct hf_job *job);

/* Whether this node is still writing to the checkpoint directory. */
bool hf_checkpoints_are_saving(const struct hf_job *job);

void hf_checkpoints_release(struct hf_job *job);
