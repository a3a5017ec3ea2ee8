/* Shows each line of a job's output once. After a rollback, a rank writes again what it wrote since the snapshot. Lines
 * that are the same as before are dropped. Others are shown, so that no result is hidden if the two runs differ. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/base/map.h"
#include "types.pb-c.h"

/* A zeroed struct has seen no output. */
struct hf_replay {
    struct hf_map streams;
    size_t kept_bytes;
    struct hf_buffer fresh;
};

/* Returns `output` with only the text that is new, which is valid until the next call. Sets `*begins_to_differ` if this
 * is the first text since a rollback that differs from what the rank wrote before. */
Hf__Output hf_replay_filter(struct hf_replay *replay, const Hf__Output *output, bool *begins_to_differ);

/* The words that go with `begins_to_differ`, for printf with the rank. */
#define HF_REPLAY_DIFFERS "after the rollback, rank %u writes other lines than before; both are shown"

void hf_replay_clear(struct hf_replay *replay);
