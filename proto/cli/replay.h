/* Shows each line of a job's output once. After a rollback, a rank writes again what it wrote since the snapshot. Lines
 * that are the same as before are dropped. Lines that differ are shown, so that no result is hidden. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/map.h"
#include "proto/wire/archive.h"
#include "types.pb-c.h"

/* The state of the filter for one job. Initialize it to zero. */
struct hf_replay {
    struct hf_map streams;
    size_t kept_bytes;
    uint64_t whole_snapshot;
    struct hf_buffer fresh;
};

/* Returns `output` without the text that has already been shown. The returned text is valid until the next call. Sets
 * `*begins_to_differ` if this is the first text since a rollback that differs from what the rank wrote before. */
Hf__Output hf_replay_filter(struct hf_replay *replay, const Hf__Output *output, bool *begins_to_differ);

/* Identifies the output's stream, across rollbacks. */
uint64_t hf_replay_key(const Hf__Output *output);

/* If the filter has not met the output's stream yet, it takes the stream's first `bytes` as shown by someone else. */
void hf_replay_assume_shown(struct hf_replay *replay, const Hf__Output *output, uint64_t bytes);

/* The warning to print when `begins_to_differ` is set. It is a printf format that takes the rank. */
#define HF_REPLAY_DIFFERS "after the rollback, rank %u writes other lines than before; both are shown"

void hf_replay_clear(struct hf_replay *replay);

void hf_replay_serialize(struct hf_archive *archive, struct hf_replay *replay);
