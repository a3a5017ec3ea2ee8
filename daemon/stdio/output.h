/* The output of a job's ranks on this node. It goes to the job's sink in whole lines, and is kept until the sink has
 * acknowledged ("taken") it, so that a new sink misses nothing. While too much is unacknowledged the pipes are not
 * read, which holds the ranks back. For a job on many nodes, output and acknowledgements travel along the job's tree of
 * daemons, so that the sink's node needs no link to every other. */
#pragma once

#include "daemon/job/job.h"
#include "proto/wire/archive.h"

/* Starts forwarding the standard output or error (`descriptor` 1 or 2) of process `proc`. `fd` is the read end of that
 * stream's pipe, and is closed by this module. */
void hf_output_add_pipe(struct hf_job *job, uint32_t proc, int descriptor, int fd);

/* Sends a process's encoded Profile to the sink, as if it were output. */
void hf_output_add_profile(struct hf_job *job, uint32_t id, ProtobufCBinaryData profile);

enum { HF_EVERY_PROC = INT32_MAX };

/* Reads what an exited process left in its pipes, and closes them. `proc` may be HF_EVERY_PROC. */
void hf_output_close_pipes(struct hf_job *job, uint32_t proc);

/* For snapshots. hf_output_cut sends all that a stopped process has written, and returns the stream's length.
 * hf_output_settle notes that the job will not go back beyond that. hf_output_resume drops what a restored process has
 * written so far, and goes on at `offsets`, by descriptor. */
uint64_t hf_output_cut(struct hf_job *job, uint32_t proc, int descriptor, uint64_t *last_sequence);
void hf_output_settle(struct hf_job *job, uint64_t version);
void hf_output_resume(struct hf_job *job, uint32_t proc, const uint64_t offsets[3]);
bool hf_output_is_taken(const struct hf_job *job, uint64_t sequence);

void hf_output_taken(struct hf_job *job, uint64_t sequence);
void hf_output_resend(struct hf_job *job);
void hf_output_view_changed(struct hf_job *job);
bool hf_output_all_taken(const struct hf_job *job);
void hf_output_release(struct hf_job *job);

void hf_output_serialize(struct hf_archive *archive, struct hf_job *job);
